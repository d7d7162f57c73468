"""Parts the answer from the thinking that some servers leave before it, in <think> tags."""

import re
from collections.abc import Callable

from harness.model.prose import unquoted
from harness.model.wires.pieces import joined

OPEN, CLOSE = "<think>", "</think>"
_BLANK = re.compile(r"\s*")
_END_OF_BLOCK = re.compile(r"(?<!`)</think>|(?<=``)</think>|</think>(?=[^`])")
# Not in single quotes or brackets, nor as a word of a sentence.
_LONE_END = re.compile(r"(?<![ '‘“(])</think>|(?<= )</think>(?![.,;:!?)]| +[a-z(]|\s*\Z)|(?<=')</think>(?!')")


class Content:
    """Takes a reply's text in any pieces. `on_text` gets it as soon as it cannot be the start of a <think> block."""

    def __init__(self, on_text: Callable[[str], None] | None) -> None:
        self._on_text = on_text
        self._answer: list[str] = []
        self._thought: list[str] = []
        self._blanks: list[str] = []  # before the first word
        self._held = ""  # may be part of a tag
        self._passed = 0
        self._is_thinking = self._has_thought = False

    def add(self, piece: str, more_follows: bool) -> None:
        if self._answer:
            self._answer.append(piece)
        else:
            self._read_start(self._held + piece)
        # Half of a surrogate pair waits for the other half.
        if more_follows and self._answer and not "\ud800" <= self._answer[-1][-1] <= "\udbff":
            self._pass_on()

    def finish(self, has_reasoning: bool) -> tuple[str, str]:
        """The answer and the thinking. `has_reasoning` says that the server itself has set some apart."""
        if self._is_thinking:
            self._thought.append(self._held)
        elif not self._answer:
            self._answer = [*self._blanks, self._held]
        answer = "".join(self._answer)
        # A chat template may have written the opening tag into the prompt.
        if CLOSE in answer and not (self._has_thought or has_reasoning):
            said = unquoted(answer)
            if (end := _LONE_END.search(said)) and OPEN not in said[: end.start()]:
                self._thought, answer = [answer[: end.start()]], answer[end.end() :].lstrip()
        if not self._passed:
            self._answer = [answer]
        self._pass_on()
        return joined([answer]), joined(self._thought).strip()

    def _read_start(self, text: str) -> None:
        at = 0
        while True:
            if self._is_thinking:
                if not (end := _END_OF_BLOCK.search(text, at)):
                    keep = max(at, len(text) - len(CLOSE) - 2)  # with what the pattern looks back at
                    if text.startswith(CLOSE, keep) or text.startswith(f"`{CLOSE}", keep):
                        keep += 2  # a quoted tag must not be found again without its quote
                    self._thought.append(text[at:keep])
                    self._held = text[keep:]
                    return
                self._thought.append(text[at : end.start()])
                at, self._is_thinking = end.end(), False
            start = _BLANK.match(text, at).end()  # type: ignore[union-attr]
            if not self._has_thought:
                self._blanks.append(text[at:start])
            head = text[start : start + len(CLOSE)]
            if not (tag := next(filter(head.startswith, (OPEN, CLOSE)), None)):
                break
            at, self._is_thinking, self._has_thought, self._blanks = start + len(tag), tag == OPEN, True, []
        if OPEN.startswith(head) or CLOSE.startswith(head):
            self._held = head
        else:
            self._answer = [*self._blanks, text[start:]]

    def _pass_on(self) -> None:
        if self._on_text and (text := joined(self._answer[self._passed :])):
            self._on_text(text)
        self._passed = len(self._answer)
