"""`harness serve`"""

import signal
import time
from typing import Annotated

from typer import Option

from harness.analysis.find import required_journal
from harness.cli.terminal import complain
from harness.errors import UsageError


def serve(
    port: Annotated[int, Option(min=0, max=65535, metavar="P", help="The viewer's port.")] = 8400,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where the viewer listens. Beyond loopback it needs HARNESS_VIEWER_TOKEN.")
    ] = "127.0.0.1",
    metrics_port: Annotated[int, Option(min=0, max=65535, metavar="M", help="The port of /metrics.")] = 9464,
    metrics_host: Annotated[
        str, Option(envvar="HARNESS_METRICS_HOST", metavar="ADDRESS", help="Where /metrics, and only that, listens.")
    ] = "127.0.0.1",
) -> None:
    """Serve the viewer, and /metrics derived from the journal."""
    from harness.cli.settings import Settings
    from harness.web.server import viewing
    from harness_telemetry.metrics_server.service import serving_metrics

    received: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: received.append(number))
    journal = required_journal()
    try:
        with (
            viewing(journal, host, port, Settings.load().trace_link) as url,
            serving_metrics(journal, metrics_host, metrics_port) as bound,
        ):
            complain(f"The viewer is at {url}")
            complain(f"Metrics are at http://{metrics_host}:{bound}/metrics")
            while not received:  # on Windows, Ctrl-C does not break into a wait for an Event
                time.sleep(0.1)
    except OSError as error:
        raise UsageError(f"Cannot listen on {metrics_host}:{metrics_port}: {error.strerror}.") from None
