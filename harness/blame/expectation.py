"""What a failed check shows of the right answer."""

import re
from typing import NamedTuple

from harness.blame.terms import days_in, number, pattern_of, values
from harness.state import State
from harness.state.suite_row import reading_of

_EXPECTED = re.compile(
    r"(?:expected|should (?:be|say|have been|mention)|must (?:mention|say|contain|include)"
    r"|correct \w+ is|it (?:is|was))"
    r"""[:,]? (?:(?:the|to be|equals|contains) )?"""
    r"""(?:["']([^"']{1,200})["']|[$€£]?([^\s,;]*\d[^\s;]*)|(\w+)\W*(?:$|,|but|not|got))""",
    re.IGNORECASE,
)
_COLUMNS = ("equals", "contains", "answer", "expected", "expected_answer", "target", "ideal")


class Expectation(NamedTuple):
    text: str
    pattern: re.Pattern[str]


def expectation_of(state: State) -> Expectation | None:
    """From the suite's row, or from words such as "expected 42" in a check's or a score's reason."""
    row, rejection = state.start.case or {}, state.progress.rejection
    if not rejection or rejection.source in ("grade", "score"):
        answers = [each[1][0] for each in reading_of(row).get("grades", ()) if each[0] == "answer"]
        if text := next(iter(answers + [str(row[name]) for name in _COLUMNS if name in row]), ""):
            return _expecting(text)
        # A pattern that was written for a short answer is not run over long results, where it might never end.
        strict = re.sub(r"(?:[, ]|\\[$.s])[?*]", "", str(row.get("regex", "")))
        if literal := re.fullmatch(r"(?:\(\?i\)|\^|\\b)*((?:[\w ,:/£€%-]|\\[.$-])+?)(?:\\b|\$)*", strict):
            text = literal[1].replace("\\", "")
            return _expecting(text)
    if rejection and (found := _EXPECTED.search(rejection.detail[:2000])) and "regex" not in row:
        text = (found[1] or found[2] or found[3]).rstrip(".,")
        return _expecting(text)
    return _named_in(rejection.detail[:2000], state) if rejection and "regex" not in row else None


def _named_in(complaint: str, state: State) -> Expectation | None:
    """The complaint's one value that a result has, and that neither the task nor the answer does."""
    progress, history = state.progress, state.transcript.history
    known = values(f"{state.transcript.task.text} {progress.last_word.reply.text if progress.steps else ''}")
    results = [each.text for each in history.values() if each.role == "tool"]
    is_stated = re.search(r"\b(?:expected|correct|should (?:be|have))\b", complaint, re.IGNORECASE)
    new = (each for each in values(complaint) - known if len(each) > 2)
    named = [each for each in new if is_stated or any(map(pattern_of(each).search, results))]
    return _expecting(named[0]) if len(named) == 1 else None


def _expecting(text: str) -> Expectation:
    """Words around a value are how the answer should put it. A tool puts it in its own way."""
    pattern, held = pattern_of(text).pattern, sorted(values(text))
    if len(held) == 1 and len(held[0]) > 2 and number(held[0]) is not None and not days_in(text):
        pattern += f"|{pattern_of(held[0]).pattern}"
    elif amount := re.fullmatch(r"(\d+) ([a-z]+)", text):
        pattern += rf"|{pattern_of(amount[1]).pattern} \w+ {amount[2]}"
    return Expectation(text, re.compile(pattern, re.IGNORECASE))
