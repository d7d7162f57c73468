"""`harness replay`"""

import sys
from typing import Annotated

from typer import Option

from harness.analysis.find import find_run
from harness.cli.options import AsJson, RunName
from harness.cli.terminal import console, print_json, text
from harness.errors import UsageError

_STYLES = {"+": "green", "-": "red", "@": "dim"}


def replay(
    run: RunName,
    variant: Annotated[str | None, Option(metavar="NAME|FILE", help="Replay under another policy.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run today's code against a run's recorded replies and results, offline. Exits with 1 if it differs."""
    from harness.analysis.replay import replay
    from harness.runtime.sync import run_to_end
    from harness.variant import Variant

    stored = find_run(run).ours()
    row = stored.row
    if not stored.journal.has_begun(row.run_id):
        raise UsageError(f"Run {row.run_id} has recorded nothing to replay.")
    other = Variant.load(variant) if variant else None
    found = run_to_end(replay(row, stored.inherited, stored.events, other))
    if as_json:
        print_json({"run_id": row.run_id, "identical": not found, **(vars(found) if found else {})})
    elif found:
        screen = console()
        screen.print(text(f"differs at step {found.step}: {found.words}", "bold"), soft_wrap=True)
        for line in found.diff.splitlines():
            screen.print(text(line, _STYLES.get(line[:1], "")), soft_wrap=True)
    else:
        print("identical")
    sys.exit(1 if found else 0)
