"""A run as it happens: a line for each event above a spinner, on a terminal, and the model's words as they come."""

from typing import TextIO

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner

from harness.cli.terminal import plain, text
from harness.display.events import describe
from harness_telemetry.events import Ended, Event, Started, Stepped, Terminated, WriteBegan


class Progress:
    def __init__(self, screen: Console, words_go_to: TextIO | None) -> None:
        self._screen, self._out = screen, words_go_to
        self._shown = screen.file.isatty()
        self._spinner = Spinner("dots", text("working", "dim"))
        self._live: Live | None = None
        self._pieces: list[str] = []
        self.last_streamed = ""

    def __enter__(self) -> None:
        if self._shown:
            self._live = Live(self._spinner, console=self._screen, transient=True, refresh_per_second=8)
            self._live.start()

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def on_text(self, piece: str) -> None:
        if self._out:
            if not self._pieces and self._out.isatty():
                self.__exit__()  # the spinner would draw over an unfinished line
            self._pieces.append(piece)
            print(plain(piece), end="", file=self._out, flush=True)

    def end_reply(self) -> None:
        if self._out and self._pieces:
            self.last_streamed, self._pieces = "".join(self._pieces), []
            print(file=self._out, flush=True)
            if self._out.isatty():
                self.__enter__()

    def on_event(self, event: Event) -> None:
        if isinstance(event, Stepped):
            self._spinner.update(text=text(f"step {event.step + 1}", "dim"))
        elif self._shown and not isinstance(event, Started | WriteBegan | Terminated | Ended):
            line = text(f"{event.step:>2}  {describe(event)}", "red" if event.error else "dim")
            self._screen.print(line, no_wrap=not event.error, overflow="ellipsis")
