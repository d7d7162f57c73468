"""A run in the foreground: its telemetry, its progress, its result and its exit status."""

import atexit
import os
import sys
import threading
from collections.abc import Coroutine, Iterable
from typing import TYPE_CHECKING, Any, NoReturn

from harness.cli import terminal
from harness.cli.progress import Progress
from harness.cli.settings import Settings
from harness.cli.steps import StepPrinter
from harness.cli.terminal import complain, console, plain, print_json, reserve_stdout, text
from harness.display.events import count, duration, verdict
from harness.errors import UsageError
from harness.result import Result
from harness.runtime.approve import decide
from harness.runtime.config import AgentConfig
from harness.runtime.resume import resume, stored_row
from harness.runtime.sync import run_to_end
from harness_telemetry import journal
from harness_telemetry.events import Ended, Event, ModelCalled, Started
from harness_telemetry.otlp.setup import setup_telemetry
from harness_telemetry.redaction import redact

if TYPE_CHECKING:
    from harness_telemetry.otlp.setup import Telemetry

STRAGGLER_SECONDS = 1


def start_telemetry() -> "Telemetry":
    try:
        return setup_telemetry(log=os.environ.get("HARNESS_LOG") or str(journal.home() / "harness.log"))
    except ValueError as error:
        raise UsageError(str(error)) from error


class Foreground:
    """Give its `hooks` to a job, then see the job through."""

    def __init__(self, settings: Settings, as_json: bool, debug_from: Iterable[Event] | None = None) -> None:
        """For `--debug`, `debug_from` is the events that the run starts from."""
        self._settings, self._as_json = settings, as_json
        self._screen = console(sys.stderr)
        # Unless asked, a pipe gets the answer alone, since words that turn out not to be it cannot be taken back.
        streams = not as_json and (reserve_stdout().isatty() if settings.stream is None else settings.stream)
        self._progress = Progress(self._screen, reserve_stdout() if streams else None)
        self._steps = self._progress if debug_from is None else StepPrinter(self._screen, debug_from)
        self._trace_id = ""
        self._ended: Ended | None = None
        self.was_told_to_exit = False
        self.hooks: dict[str, Any] = {"on_event": self.on_event, "on_text": self._progress.on_text, "stream": streams}

    def on_event(self, event: Event) -> None:
        if isinstance(event, Started):
            self._trace_id, self._ended = event.trace_id, None
        elif isinstance(event, Ended):
            self._ended = event
        elif isinstance(event, ModelCalled):
            self._progress.end_reply()
        self._steps.on_event(event)

    def run_and_exit(self, config: AgentConfig, run_id: str, work: Coroutine[Any, Any, Result]) -> NoReturn:
        try:
            telemetry = start_telemetry()
        except UsageError:
            work.close()
            raise
        result = self.attend(config, run_id, work)
        telemetry.shutdown()  # now, so that a word about lost spans comes before the last line
        self.report(result)

    def report(self, result: Result) -> NoReturn:
        self.print_result(result)
        leave(0 if result.outcome == "success" else 1)

    def attend(self, config: AgentConfig, run_id: str, work: Coroutine[Any, Any, Result]) -> Result:
        result = self._wait_for(run_id, work)
        while result.pending and terminal.can_ask() and config.sinks.journal:
            for each in result.pending:
                is_approved = terminal.agrees(f"Allow {each.tool} {redact(each.arguments)}?")
                decide(config.sinks, *stored_row(config, run_id), is_approved, "", each.call)
            result = self._wait_for(run_id, resume(config, run_id, **self.hooks))
        return result

    def _wait_for(self, run_id: str, work: Coroutine[Any, Any, Result]) -> Result:
        try:
            with self._progress:
                return run_to_end(work)
        except (KeyboardInterrupt, SystemExit) as interruption:
            self.was_told_to_exit = isinstance(interruption, SystemExit)
            if not self._ended:
                raise
            return Result.of(run_id, self._trace_id, self._ended)

    def print_result(self, result: Result) -> None:
        if self._as_json:
            print_json(result.as_dict(), reserve_stdout())
        elif result.output and result.output != self._progress.last_streamed:
            print(plain(str(result.output)), file=reserve_stdout(), flush=True)
        self._print_last_line(result)

    def _print_last_line(self, result: Result) -> None:
        if result.outcome != "success" and result.cause:
            complain(result.cause)
        for each in result.pending:
            complain(f"Call {each.call}: {each.tool} {each.arguments}")
        if result.pending:
            complain(f"Go on with `harness approve {result.run_id}` or `harness deny {result.run_id}`.")
        facts = [
            count(result.usage.total_tokens, "token"),
            *([f"${result.usage.cost:.4f}"] if result.usage.cost else []),
            duration(result.seconds),
            f"run {result.run_id}",
            self._settings.trace_link(result.trace_id),
        ]
        ending = text(
            verdict(result.outcome, result.reason, result.blame), terminal.OUTCOME_STYLES.get(result.outcome, "")
        )
        self._screen.print(ending, text("· " + " · ".join(facts), "dim"), soft_wrap=True)


def leave(status: int) -> NoReturn:
    """Exit, even if a tool has left a thread behind that Python would wait for without end."""
    threads_ended = threading.Event()
    atexit.register(threads_ended.set)  # exit hooks run once Python has done waiting for threads, the newest first
    watchdog = threading.Timer(STRAGGLER_SECONDS, lambda: threads_ended.is_set() or os._exit(status))
    watchdog.daemon = True
    watchdog.start()
    sys.exit(status)
