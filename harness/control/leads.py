"""What a model that has gone astray could try next, from the task and the results alone."""

import re
from collections.abc import Iterator

from harness.context.salience import words_of
from harness.state import State
from harness.state.progress import canonical
from harness.state.recent import recent_calls

MOST_VALUES = 2
LONGEST_TASK = 300  # characters; a longer one has many words that ask for nothing
MOST_TOOLS = 6
LONGEST_READ = 2000  # characters

_CODE = r"(?<![\w-])(?=[\w-]*\d)(?=[\w-]{3})\w[\w-]*\w"
_ASKED_FOR = re.compile(r"(?i)\b(?:which|what|how many|(?:what|who) (?:is|was) the) (?!is |was )(\w+)")
_NAME = r'(?<=[\w,:] )[A-Z][a-z]{2,}|(?<=: ")[A-Z][a-z]{2,}'


def lead(state: State, wrong: str) -> str:
    """One short order, since a small model that is given a choice explains it and makes no call."""
    transcript, instead = state.transcript, f", not {wrong}" if wrong else ""
    results = _results(state)
    if values := _unused(transcript.task.text, state):
        return f"Use {' or '.join(values)}{instead}."
    if fitting := next(_fitting_calls(" ".join([*results[-2:], transcript.task.text]), state), None):
        return "Call {} with {}.".format(*fitting)
    if results and (values := _unused(results[-1], state)):
        return f"Use {' or '.join(values)}{instead}."
    tried = transcript.calls_by_tool
    untried = [
        each.name for each in state.start.tools if each.idempotent and not each.handoff and each.name not in tried
    ]
    if 0 < len(untried) <= MOST_TOOLS:
        return f"Use {'another tool' if tried else 'a tool'}: {' or '.join(untried)}."
    return "Use only values from the task or from a result."


def unfinished(state: State) -> str:
    """The read that would give what the task asks for, if no result speaks of that yet and the last one leads to it."""
    results, tried = _results(state), state.transcript.calls_by_tool
    if not results or len(state.transcript.task.text) > LONGEST_TASK:
        return ""
    succeeded = {each.tool for step in state.progress.steps for each in step.results.values() if each.status == "ok"}
    unused = [
        each.name for each in state.start.tools if each.idempotent and not (each.handoff or each.name in succeeded)
    ]
    fits = list(_fitting_calls(results[-1], state))
    if not (unused or fits):
        return ""
    tools = {each.name: words_of(f"{each.name} {each.description}") for each in state.start.tools}
    lacking = words_of(state.transcript.task.text) - words_of(" ".join(each[:LONGEST_READ] for each in results))
    lacking = lacking.difference(*(tools.get(each, ()) for each in succeeded))
    reads = [each for each in unused if tools[each] & lacking]
    is_plainly_lacking = lacking & words_of(" ".join(_ASKED_FOR.findall(state.transcript.task.text)))
    if fitting := next((call for call in fits if call[0] in reads or (is_plainly_lacking and len(fits) == 1)), None):
        return "Call {} with {}.".format(*fitting)
    named = [each for each in reads if each not in tried and words_of(each) <= words_of(results[-1][:LONGEST_READ])]
    return f"Call {named[0]}." if len(named) == 1 and words_of(named[0]) else ""


def _results(state: State) -> list[str]:
    called = (each for step in state.progress.steps for each in step.results.values())
    return [each.messages[0].text for each in called if each.status == "ok"]


def _unused(text: str, state: State) -> list[str]:
    """Its codes, or else its names, that no call has been given. Many are no lead."""
    given = " ".join(each.arguments for each in recent_calls(state.transcript).values()).lower()
    for pattern in (_CODE, _NAME):
        if found := [
            each for each in dict.fromkeys(re.findall(pattern, text[:LONGEST_READ])) if each.lower() not in given
        ]:
            return found if len(found) <= MOST_VALUES else []
    return []


def _fitting_calls(text: str, state: State) -> Iterator[tuple[str, str]]:
    """Reads whose descriptions show a code of the same form as one that is at hand."""
    described = ((each.name, f"{each.description} {each.parameters}") for each in state.start.tools if each.idempotent)
    forms = {name: set(map(_form, re.findall(_CODE, description))) for name, description in described}
    if not any(forms.values()):
        return
    made = [canonical(each) for each in recent_calls(state.transcript).values()]
    for code in re.findall(_CODE, text[-LONGEST_READ:]):
        for tool in (name for name, shown in forms.items() if _form(code) in shown and not code.isdigit()):
            if not any(name == tool and code in arguments for name, arguments in made):
                yield tool, code


def _form(code: str) -> str:
    return re.sub(r"\d+", "0", code)
