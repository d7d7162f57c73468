"""Parts the answer from the thinking that some servers leave before it, in <think> tags."""

import re
from collections.abc import Callable

from harness.model.prose import unquoted
from harness.model.wires.pieces import joined

OPEN, CLOSE = "<think>", "</think>"
_BLANK = re.compile(r"\s*")
NEARBY = 80  # how far from a tag its quotes are looked for, and so the most that a stream holds back

_QUOTE_MARK = re.compile("[`\"'*_“‘]")
_QUOTATION = re.compile(
    r"""(?<![^\s(\[{=,:])(?:(`{1,2})[^`]+\1(?!`)|[rbf]{0,2}(?:"[^"]*"|'[^']*')|(\*{1,2}|_{1,2})[^\s*_][^*_]*\2"""
    r"|“[^”]*”|‘[^’]*’)(?!\w)"
)
# Not in single quotes or brackets, nor as a word of a sentence.
_LONE_END = re.compile(r"(?<![ '‘“(])</think>|(?<= )</think>(?![.,;:!?)]| +[a-z(]|\s*\Z)|(?<=')</think>(?!')")
_NO_ANSWER_BEGINS = re.compile(r"[,;)\]}]|</(?!think>)|[./](?![\w./])")
_BULLET = re.compile(r"\s*(?:[-*+]|\d+\.) ")


class Content:
    """Takes a reply's text in any pieces. `on_text` gets it as soon as it cannot be the start of a <think> block."""

    def __init__(self, on_text: Callable[[str], None] | None) -> None:
        self._on_text = on_text
        self._answer: list[str] = []
        self._thought: list[str] = []
        self._blanks: list[str] = []  # before the first word
        self._held = ""  # may be part of a tag
        self._line = ""  # the end of the thinking's last line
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
            self._read_start(self._held, is_last=True)
        if not (self._is_thinking or self._answer):
            self._answer = [*self._blanks, self._held]
        answer = "".join(self._answer)
        # A chat template may have written the opening tag into the prompt.
        if CLOSE in answer and not (self._has_thought or has_reasoning) and (end := _lone_end(answer)) is not None:
            self._thought, answer = [answer[:end]], answer[end + len(CLOSE) :].lstrip()
        if not self._passed:
            self._answer = [answer]
        self._pass_on()
        return joined([answer]), joined(self._thought).strip()

    def _read_start(self, text: str, is_last: bool = False) -> None:
        at = 0
        while True:
            while self._is_thinking:
                if (end := text.find(CLOSE, at)) < 0:
                    keep = len(text) if is_last else max(at, len(text) - len(CLOSE))
                    self._think(text[at:keep])
                    self._held = text[keep:]
                    return
                self._think(text[at:end])
                at = end + len(CLOSE)
                after = text[at : at + NEARBY]
                if _QUOTE_MARK.search(self._line) and not (is_last or "\n" in after or len(after) == NEARBY):
                    self._held = text[end:]
                    return
                if _is_quoted(self._line, after):
                    self._think(CLOSE)
                else:
                    self._is_thinking, self._line = False, ""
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

    def _think(self, text: str) -> None:
        self._thought.append(text)
        self._line = (self._line + text)[-NEARBY:].rpartition("\n")[2]

    def _pass_on(self) -> None:
        if self._on_text and (text := joined(self._answer[self._passed :])):
            self._on_text(text)
        self._passed = len(self._answer)


def _lone_end(text: str) -> int | None:
    """Where a closing tag ends thinking that no tag opened."""
    said = unquoted(text)
    opening = said.find(OPEN)
    for tag in _LONE_END.finditer(said):
        if 0 <= opening < tag.start():
            break
        before = text[max(tag.start() - NEARBY, 0) : tag.start()].rpartition("\n")[2]
        after = text[tag.end() : tag.end() + NEARBY]
        if not (_is_quoted(before, after) or _NO_ANSWER_BEGINS.match(after) or _BULLET.fullmatch(before)):
            return tag.start()
    return None


def _is_quoted(before: str, after: str) -> bool:
    """Whether the tag between these is within quotes, code or emphasis on its line."""
    line = before + CLOSE + after.partition("\n")[0]
    return any(each.start() < len(before) < each.end() for each in _QUOTATION.finditer(line))
