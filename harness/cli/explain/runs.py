"""`harness runs` and `harness cases`"""

import json
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from harness.analysis.find import existing_journal, parse_time, words_to_find
from harness.cli.options import AsJson
from harness.cli.terminal import complain, print_json, print_table
from harness.display.events import count, duration
from harness.display.runs import awaiting, local_time, seconds, status_of, summary
from harness.errors import UsageError
from harness.files import write_private
from harness_telemetry.journal import Journal, JournalError, RunFilter, RunRow, locate
from harness_telemetry.journal.search import search
from harness_telemetry.redaction import clean, identifier, sentence
from harness_telemetry.vocabulary import Blame, Outcome, Reason

_HEADINGS = ("RUN", "STARTED", "OUTCOME", "BLAME", "AGENT", "STEPS", "TOKENS", "TIME", "TASK")


def runs(
    outcome: Annotated[Outcome | None, Option(case_sensitive=False, help="How the run ended.")] = None,
    blame: Annotated[Blame | None, Option(case_sensitive=False, help="Whose fault it was.")] = None,
    reason: Annotated[Reason | None, Option(case_sensitive=False, help="Why it ended.")] = None,
    variant: Annotated[str | None, Option(metavar="NAME", help="The variant's name.")] = None,
    agent: Annotated[str | None, Option(metavar="NAME", help="The agent's name.")] = None,
    user: Annotated[str | None, Option(metavar="ID", help="Whom the run was for.")] = None,
    tag: Annotated[list[str] | None, Option(metavar="TEXT", help="Repeatable; a run must have them all.")] = None,
    since: Annotated[str | None, Option(metavar="WHEN", help="Started from then on: 24h, 7d or an ISO date.")] = None,
    until: Annotated[str | None, Option(metavar="WHEN", help="Started before then.")] = None,
    conversation: Annotated[str | None, Option(metavar="NAME", help="The conversation's name.")] = None,
    text: Annotated[str | None, Option(metavar="WORDS", help="Words of the task, a reply or a result.")] = None,
    limit: Annotated[int, Option(min=1, max=1_000_000, metavar="N", help="The most runs to list.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    matching = RunFilter(
        outcome=outcome,
        blame=blame,
        reason=reason,
        variant=variant and clean(variant),
        agent=agent and clean(agent),
        user_id=user and identifier(clean(user)),
        conversation=conversation and clean(conversation),
        tags=tuple(identifier(clean(each)) for each in tag or ()),
        since=parse_time("--since", since),
        until=parse_time("--until", until),
    )
    journal = existing_journal()
    words = words_to_find(text)
    found = list(islice(search(journal, matching, words), limit + 1)) if journal else []
    if as_json:
        print_json([_in_full(journal, run) for run in found[:limit]] if journal else [])
    elif found:
        print_table(_HEADINGS, [_cells(run) for run in found[:limit]])
    else:
        complain(
            "No run matches."
            if journal and (words or matching != RunFilter())
            else f"There are no runs in {journal.database.name if journal else locate()}."
        )
    if len(found) > limit:
        complain(f"There are more runs than these {limit}; --limit lists more.")


def _in_full(journal: Journal, row: RunRow) -> dict[str, Any]:
    from harness.analysis.runs import Run

    run = Run(journal, row)
    known = summary(row) | {"cause": awaiting(journal, row) or row.cause, "conversation": row.conversation}
    with suppress(JournalError):  # a damaged run is still listed
        return known | {"output": run.output, "scores": run.scores}
    return known | {"output": None, "scores": {}}


def _cells(run: RunRow) -> list[str]:
    took = seconds(run)
    return [
        run.run_id,
        f"{local_time(run.started):%m-%d %H:%M}",
        status_of(run),
        run.blame if run.blame not in ("", Blame.NONE) else "-",
        run.agent,
        *(["-"] * 3 if took is None else [str(run.steps), f"{run.tokens:,}", duration(took)]),
        sentence(run.task, 80),
    ]


def cases(
    blame: Annotated[Blame | None, Option(case_sensitive=False, help="Whose fault it was.")] = None,
    rule: Annotated[str | None, Option(metavar="NAME", help="The rule that gave the blame.")] = None,
    variant: Annotated[str | None, Option(metavar="NAME", help="The variant's name.")] = None,
    agent: Annotated[str | None, Option(metavar="NAME", help="The agent's name.")] = None,
    since: Annotated[str | None, Option(metavar="WHEN", help="Started from then on: 24h, 7d or an ISO date.")] = None,
    until: Annotated[str | None, Option(metavar="WHEN", help="Started before then.")] = None,
    live: Annotated[bool, Option("--live", help="Leave out the runs of comparisons.")] = False,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write them as a suite.")] = None,
    as_json: AsJson = False,
) -> None:
    """Group failed runs by cause, and turn them into a suite for `harness compare`."""
    from harness.analysis.cases import failures_by_cause, overturned, suite_rows

    if output and (output.exists() or output.suffix.lower() != ".jsonl"):
        raise UsageError(f"{output} should be a new file whose name ends in .jsonl.")
    journal = existing_journal()
    matching = RunFilter(
        variant=variant and clean(variant),
        agent=agent and clean(agent),
        origin="live" if live else None,
        since=parse_time("--since", since),
        until=parse_time("--until", until),
    )
    groups = failures_by_cause(journal, matching) if journal else []
    groups = [(cause, runs) for cause, runs in groups if blame in (None, cause.blame) and rule in (None, cause.rule)]
    if as_json:
        print_json([{**cause._asdict(), "runs": [each.run_id for each in runs]} for cause, runs in groups])
    elif groups:
        cells = [
            [str(len(runs)), *(each or "-" for each in cause), runs[0].run_id, runs[0].task] for cause, runs in groups
        ]
        print_table(("RUNS", "BLAME", "REASON", "RULE", "TOOL", "LATEST", "TASK"), cells)
    for runs, found in overturned(journal, groups) if journal and not as_json else ():
        among = f"the latest of the group of {len(runs):,}"
        complain(f"Beside good runs, {runs[0].run_id}, {among}, has blame: {found.blame}. {found.cause}")
    if not (journal and groups):
        complain("No failed run matches.")
    elif output:
        rows = suite_rows(journal, groups)
        write_private(output, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
        complain(
            f"Wrote {count(len(rows), 'task')} to {output}. Add equals, contains or regex where a row has no grade."
        )
