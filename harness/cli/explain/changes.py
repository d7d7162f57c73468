"""`harness changes`"""

import shlex
from dataclasses import asdict
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from harness.analysis.find import existing_journal, parse_time
from harness.cli.options import AsJson
from harness.cli.terminal import console, print_json, text
from harness_telemetry.journal import RunFilter, locate
from harness_telemetry.redaction import clean

if TYPE_CHECKING:
    from collections.abc import Iterator

    from harness.analysis.changes.report import Changes

MOST_USERS = 20
_DIFF_STYLES = {"+": "green", "-": "red"}


def changes(
    name: Annotated[
        str | None, Option("--name", "--agent", metavar="NAME", help="The agent's name, if there are several.")
    ] = None,
    since: Annotated[str, Option(metavar="WHEN", help="Started from then on: 24h, 7d or an ISO date.")] = "24h",
    until: Annotated[str | None, Option(metavar="WHEN", help="Started before then.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find where the success rate fell, and what changed there."""
    from harness.analysis.changes import find_changes
    from harness.analysis.changes.report import Changes

    matching = RunFilter(
        agent=clean(name) if name else None, since=parse_time("--since", since), until=parse_time("--until", until)
    )
    journal = existing_journal()
    found = find_changes(journal, matching) if journal else Changes(matching.agent, f"There are no runs in {locate()}.")
    if as_json:
        print_json(asdict(found))
        return
    screen = console()
    for line, style in _lines(found):
        screen.print(text(line, style), soft_wrap=True)


def _lines(found: "Changes") -> "Iterator[tuple[str, str]]":
    yield found.says, "bold"
    if not (found.agent and found.onset):
        yield from ((f"Note: {each}", "") for each in found.notes)
        return
    yield f"It began at {datetime.fromisoformat(found.onset).astimezone():%Y-%m-%d %H:%M:%S}.\n", ""
    for number, suspect in enumerate(found.suspects, 1):
        yield f"{number}. {suspect.kind}: {suspect.says}", ""
        yield from ((f"     {line}", _DIFF_STYLES.get(line[:1], "dim")) for line in suspect.diff.splitlines())
    if not found.suspects:
        yield "No recorded change goes with the failures. Look at the tasks, the checks and the tools' data.", ""
    yield from ((f"Not the cause: {each}", "dim") for each in found.ruled_out)
    yield from ((f"Note: {each}", "") for each in found.notes)
    yield "", ""
    if found.users:
        more = f", and {len(found.users) - MOST_USERS:,} more (see --json)" if found.users[MOST_USERS:] else ""
        yield f"Users hit: {', '.join(found.users[:MOST_USERS])}{more}", ""
    if good := found.examples.good:
        yield f"A good run: harness show {shlex.quote(good)}", ""
    if bad := found.examples.bad:
        yield f"A bad run{' of the same task' * found.examples.same_task}: harness why {shlex.quote(bad)}", ""
        command = ["harness", "cases", "--agent", found.agent, "--live", "--since", found.onset]
        command += [*(["--until", found.recovery] if found.recovery else []), "-o", _new_suite()]
        yield f"The failures as a suite: {shlex.join(command)}", ""


def _new_suite() -> str:
    """`cases` overwrites nothing."""
    names = (f"failures-{number}.jsonl" if number > 1 else "failures.jsonl" for number in count(1))
    return next(name for name in names if not Path(name).exists())
