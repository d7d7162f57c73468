"""A report as JUnit XML and as Markdown. Whatever a user, a model or a tool wrote stays text in both."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.evals.gate import COULD_NOT_RUN, FAILED, PASSED, overall
from harness.evals.report import Report, TaskResult

MOST_ROWS = 100
LARGEST_MARKDOWN = 60_000  # bytes: a comment on GitHub holds 65,536 characters, and a job's summary 1 MiB

HEADINGS = {PASSED: "Passed", FAILED: "Failed", COULD_NOT_RUN: "Could not run"}
_ELEMENTS = {FAILED: "failure", COULD_NOT_RUN: "error"}
# What XML forbids, other control characters, and the overrides that reorder what a line seems to say.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARKUP = re.compile(r"[\\`*\[\]<>&|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def as_junit(report: Report) -> str:
    """A suite for the gate and one for each variant. A run without a grade is an error, and no failure."""
    root = Element("testsuites", name=printable(report.title))
    suites = {"": [(each.name, each.verdict, each.words, "") for each in report.gate]} if report.gate else {}
    for task in report.tasks:
        suites.setdefault(task.variant, []).append(_test(task))
    for variant, tests in suites.items():
        suite = SubElement(root, "testsuite", name=variant or "gate")
        for name, verdict, message, detail in tests:
            case = SubElement(suite, "testcase", classname=variant or "gate", name=printable(name))
            if verdict != PASSED:
                SubElement(case, _ELEMENTS[verdict], message=printable(message)).text = printable(detail or message)
    for each in (root, *root):
        for total, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            each.set(total, str(len(each.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _test(task: TaskResult) -> tuple[str, str, str, str]:
    verdict = FAILED if task.successes < task.runs else COULD_NOT_RUN if task.outages or task.errors else PASSED
    message = f"{task.successes} of {task.runs + task.outages + task.errors} runs succeeded. {task.cause}"
    return task.id, verdict, message, f"{task.task}\n{task.cause}\nrun {task.run_id}\n{task.trace}"


def as_markdown(report: Report) -> str:
    lines = [f"## {HEADINGS[overall(report.gate)] if report.gate else 'Comparison'}", "", _text(report.title), ""]
    lines += [f"- **{HEADINGS[each.verdict]}.** {_text(each.words)}" for each in report.gate]
    lines += [f"- **Warning.** {_text(each)}" for each in report.warnings]
    for each in report.comparisons:
        has_outages = any(side.outages for side in report.variants if side.name in (each.variant, each.baseline))
        if spared := each.without_outages if has_outages else each:
            scope = "Over tasks like these" if report.paired else "On live traffic"
            lines.append(f"- {'Without outages' if has_outages else scope}, {_text(spared.words)}")
    if report.faults:
        lines.append(f"- Faults were injected: {_text('; '.join(report.faults))}.")
    if report.variants:
        lines += ["", "| Variant | Success | Outages | Ungraded | Tokens a run | Cost |", "|---|---|---|---|---|---|"]
    for side in report.variants:
        cost = "no price known" if side.cost is None else f"${side.cost:,.4f}"
        cells = (
            _text(side.name),
            f"{side.successes}/{side.runs}",
            side.outages,
            side.errors,
            f"{side.tokens:,.0f}",
            cost,
        )
        lines.append(_row(*cells))
    lines += ["", *(f"- {_text(each)}" for each in report.notes), *_flips(report)]
    written = "\n".join(lines).encode()
    if len(written) > LARGEST_MARKDOWN:
        written = written[:LARGEST_MARKDOWN].rpartition(b"\n")[0] + b"\n\nThe rest is left out; `--json` has it all."
    return written.decode() + "\n"


def _flips(report: Report) -> list[str]:
    tasks = {(each.variant, each.id): each for each in report.tasks}
    hit = {place for place, each in tasks.items() if each.outages}
    flips = [each for each in report.flipped if not hit & {(each.variant, each.task), (each.baseline, each.task)}]
    if not flips:
        return []
    lines = ["", f"### Tasks that flipped: {len(flips):,}", ""]
    lines += ["| | Id | Task | Variant | Before | Now | Why it failed |", "|---|---|---|---|---|---|---|"]
    for each in sorted(flips, key=lambda each: each.change)[:MOST_ROWS]:
        sides = each.under_baseline, each.under_variant
        names = _code(each.task), _code(tasks[each.variant, each.task].task), _text(each.variant)
        counts = (f"{side.successes}/{side.runs}" for side in sides)
        lines.append(_row("won" if each.change > 0 else "lost", *names, *counts, _code(sides[each.change < 0].cause)))
    return lines + (["", f"{len(flips) - MOST_ROWS:,} more; `--json` lists them all."] if flips[MOST_ROWS:] else [])


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def printable(words: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], words)


def _text(words: str, most: int = 600) -> str:
    line = printable(" ".join(words.split()))
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", line if len(line) <= most else f"{line[:most]}…")


def _code(words: str) -> str:
    """GitHub finds mentions and issue numbers even in escaped text, but not in code."""
    return f"<code>{_text(words, 160)}</code>"
