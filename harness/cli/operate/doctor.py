"""`harness doctor`"""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option

from harness.cli.options import with_agent_options
from harness.cli.terminal import console, text

if TYPE_CHECKING:
    from harness.cli.settings import Settings

_STYLES = {"ok": "green", "note": "yellow", "fix": "bold red"}


@with_agent_options
def doctor(
    settings: "Settings",
    exporter: Annotated[str, Option(metavar="URL", help="Of `harness serve`.")] = "http://127.0.0.1:9464/metrics",
    alertmanager: Annotated[str, Option(metavar="URL", help="Where a test alert goes.")] = "http://127.0.0.1:9093",
    test_alert: Annotated[bool, Option("--test-alert", help="Send one, to see that it reaches you.")] = False,
) -> None:
    """Check the set-up, and say what to fix. This sends the model one short request."""
    from harness.cli.operate.diagnostics import examine

    screen, is_well = console(), True
    for finding in examine(settings, exporter, alertmanager if test_alert else None):
        is_well &= finding.verdict != "fix"
        words = text(f"{finding.subject:<11}{finding.words}")
        screen.print(text(f"{finding.verdict:<4}", _STYLES[finding.verdict]), words, soft_wrap=True)
    sys.exit(0 if is_well else 1)
