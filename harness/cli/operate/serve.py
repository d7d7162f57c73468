"""`harness serve`"""

import signal
import time
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from harness.analysis.find import required_journal
from harness.cli.run.queue import Temporal
from harness.cli.terminal import complain
from harness.errors import UsageError
from harness_telemetry.journal import Journal

if TYPE_CHECKING:
    from harness.fleet import TaskQueue


def serve(
    port: Annotated[int, Option(min=0, max=65535, metavar="P", help="The viewer's port.")] = 8400,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where the viewer listens. Beyond loopback it needs HARNESS_VIEWER_TOKEN.")
    ] = "127.0.0.1",
    metrics_port: Annotated[int, Option(min=0, max=65535, metavar="M", help="The port of /metrics.")] = 9464,
    metrics_host: Annotated[
        str, Option(envvar="HARNESS_METRICS_HOST", metavar="ADDRESS", help="Where /metrics, and only that, listens.")
    ] = "127.0.0.1",
    otlp_port: Annotated[
        int | None, Option(min=0, max=65535, metavar="P", help="Also take other frameworks' spans, on --host.")
    ] = None,
    review: Annotated[
        bool, Option("--review", help="Let the viewer score runs, and approve or deny paused calls.")
    ] = False,
    temporal: Temporal = None,
) -> None:
    """Serve the viewer, and /metrics derived from the journal."""
    from harness.cli.settings import Settings
    from harness.web.indexing import indexing
    from harness.web.server import viewing
    from harness_telemetry.metrics_server.service import serving_metrics

    received: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: received.append(number))
    journal = required_journal()
    trace_link, connect_queue = Settings.load().trace_link, partial(_connect_queue, temporal)
    if review:
        from harness.cli.foreground import start_telemetry

        start_telemetry()
    try:
        with (
            viewing(journal, host, port, trace_link, allows_writes=review, connect_queue=connect_queue) as url,
            serving_metrics(journal, metrics_host, metrics_port) as bound,
            _receiving(journal, host, otlp_port) as endpoint,
            indexing(journal),
        ):
            complain(f"The viewer is at {url}")
            if review:
                complain(f"Review runs at {url}/review")
            complain(f"Metrics are at http://{metrics_host}:{bound}/metrics")
            if endpoint:
                complain(f"Spans are taken at {endpoint}")
            while not received:  # on Windows, Ctrl-C does not break into a wait for an Event
                time.sleep(0.1)
    except OSError as error:
        raise UsageError(f"Cannot listen on {metrics_host}:{metrics_port}: {error.strerror}.") from None


async def _connect_queue(address: str | None) -> "TaskQueue":
    from harness.fleet import TaskQueue

    return await TaskQueue.connect(address)


def _receiving(journal: Journal, host: str, port: int | None) -> AbstractContextManager[str]:
    if port is None:
        return nullcontext("")
    from harness.web.receiver import receiving

    return receiving(journal, host, port)
