"""`harness show`"""

from typing import TYPE_CHECKING, Annotated

from msgspec import to_builtins
from msgspec.structs import replace
from typer import Option

from harness.analysis.find import find_run
from harness.cli.options import AsJson, RunName
from harness.cli.terminal import OUTCOME_STYLES, console, print_json, text
from harness.display.events import count, describe, verdict
from harness.display.runs import local_time, status_of, summary
from harness.display.tree import Branch, fill_by_step, nest
from harness_telemetry.events import Ended, Event
from harness_telemetry.journal import RunRow
from harness_telemetry.redaction import sentence

if TYPE_CHECKING:
    from rich.text import Text
    from rich.tree import Tree

ANSWER_CHARACTERS = 2000
BAR_CELLS = 25

_UNFINISHED = {"running": "The run is under way.", "interrupted": "Its process stopped before the run ended."}


def show(
    run: RunName,
    step: Annotated[int | None, Option(metavar="N", help="Print this step's exact request, reply and results.")] = None,
    as_json: AsJson = False,
) -> None:
    """Explain one run: its cause first, then every step as a tree."""
    stored = find_run(run)
    if step is not None:
        from harness.cli.steps import show_step

        show_step(stored.whole(), step, as_json)
        return
    events, ended = stored.events, stored.ended
    row = replace(stored.row, cause=stored.awaiting or stored.row.cause)
    evidence = stored.evidence.seq if stored.evidence else 0
    if as_json:
        listed = [{"kind": event.KIND, "description": describe(event), **to_builtins(event)} for event in events]
        print_json({**summary(row), "output": ended and ended.output, "evidence": evidence or None, "events": listed})
        return
    screen = console()
    screen.print(_headline(row))
    for label, words in _facts(row, ended, stored.evidence):
        screen.print(text(f"{label:<9}", "dim"), text(words), soft_wrap=True)
    screen.print()
    for branch in nest(events):
        screen.print(_tree(branch, evidence))
    if fills := fill_by_step(events):
        screen.print(text("\ncontext", "dim"))
        for each in fills:
            bar = "█" * min(round(each.fill * BAR_CELLS), BAR_CELLS)
            figures = f"{each.fill:>4.0%} {each.tokens:>7,} tokens  {', '.join(each.after)}".rstrip()
            screen.print(text(f"{each.step:>4} {bar:·<{BAR_CELLS}} {figures}"), soft_wrap=True)


def _headline(row: RunRow) -> "Text":
    state = status_of(row)
    words = verdict(row.outcome, row.reason, row.blame) if row.outcome else state
    cause = row.cause if row.outcome else _UNFINISHED[state]
    return text("").join([text(words, f"bold {OUTCOME_STYLES.get(state, '')}"), text(f": {cause}" if cause else "")])


def _facts(row: RunRow, ended: Ended | None, shown: Event | None) -> list[tuple[str, str]]:
    from harness.cli.settings import Settings

    spent = [count(row.steps, "step"), count(row.tokens, "token"), *([f"${row.cost:.4f}"] if row.cost else [])]
    facts = [
        ("evidence", f"#{shown.seq} {describe(shown)}" if shown else ""),
        ("task", sentence(row.task)),
        ("answer", sentence(ended.output or "", ANSWER_CHARACTERS) if ended else ""),
        ("run", f"{row.run_id}, {local_time(row.started):%Y-%m-%d %H:%M:%S}, agent {row.agent}, variant {row.variant}"),
        ("follows", row.parent_run and f"run {row.parent_run}, from its event #{row.parent_seq}"),
        ("content", "erased" if row.forgotten else ""),
        ("user", row.user_id),
        ("tags", ", ".join(row.tag_list)),
        ("spent", ", ".join(spent) if ended else ""),
        ("trace", row.trace_id and Settings.load().trace_link(row.trace_id)),
    ]
    return [(label, words) for label, words in facts if words]


def _tree(branch: Branch, evidence: int) -> "Tree":
    from rich.tree import Tree

    event = branch.event
    label = text("").join([text(f"#{event.seq} ", "dim"), text(describe(event), "red" if event.error else "")])
    if event.seq == evidence:
        label.append("  <- evidence", "bold yellow")
    tree = Tree(label, guide_style="dim")
    tree.children = [_tree(child, evidence) for child in branch.children]
    return tree
