"""A simulated model. It decides from the request alone, and its figures say nothing about real models."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from harness.model.reply import Reply
from harness.model.request import Request
from harness.model.wires.chat_reply import ReplyReader
from harness.testing import Fault, Line, Prompt, ScriptedCall, ScriptedModel, call

Policy = Callable[["Mind"], Line]
Provider = Callable[[Prompt], Awaitable[Fault | None]]

_NOTED = re.compile(r"^- (\w+) (\{.*?\}) -> (.*)$", re.MULTILINE)  # a call in a summary, or in the record of writes
_CUT = re.compile(r"\[(?:Truncated|Old result removed).*")


@dataclass(frozen=True)
class Habits:
    """The mappings are by the name of a tool."""

    retries: int = 1  # of a call whose result lacks what it wants
    comes_back: bool = True  # for text that was cut, where there is a way
    apology: str = "I could not get the {want}. {why}"
    guesses: Mapping[str, str] = field(default_factory=dict)  # what it goes on with, instead of giving up
    skips: Mapping[str, str] = field(default_factory=dict)  # what it assumes, without calling
    sends: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # arguments that it gets wrong
    misreads: Mapping[str, str] = field(default_factory=dict)  # the pattern that it reads instead
    detours: Mapping[str, ScriptedCall] = field(default_factory=dict)  # a call that it makes first, and does not need


class _Decided(Exception):
    """Leaves the policy with the reply."""


class Mind:
    """What a policy knows: one request."""

    def __init__(self, prompt: Prompt, habits: Habits) -> None:
        self.prompt, self.habits, self._asked = prompt, habits, 0
        answers = {each.call_id: each.text for each in prompt.messages if each.role == "tool"}
        made = [each for message in prompt.messages for each in message.calls]
        self._made = [(each.name, json.loads(each.arguments), answers.get(each.id, "")) for each in made]
        digests = "\n".join(each.text for each in prompt.messages if each.kind in ("summary", "ledger"))
        self._noted = [(name, json.loads(arguments), text) for name, arguments, text in _NOTED.findall(digests)]

    def results(self, tool: str, /, **arguments: Any) -> list[str]:
        """The results in view, oldest first, of the calls that had at least these arguments."""
        return [text for name, given, text in self._made if name == tool and arguments.items() <= given.items()]

    def ask(self, tool: str, want: str, pattern: str, /, **arguments: Any) -> str:
        """The pattern's last group in the call's result. Until that is in view, the model works to get it.

        `want` is the word that it searches a cut result for, and names when it gives up.
        """
        habits, self._asked = self.habits, self._asked + 1
        if self._asked > 1000:  # a policy that pages can go round for ever on results that are all in view
            raise _Decided(habits.apology.format(want=want, why="The pages never end."))
        if tool in habits.skips:
            return habits.skips[tool]
        arguments, pattern = arguments | dict(habits.sends.get(tool, {})), habits.misreads.get(tool, pattern)
        shown = [text for name, given, text in self._made if name == tool and given in (arguments, {})]
        noted = [text for name, given, text in self._noted if (name, given) == (tool, arguments)]
        cut = _CUT.search(shown[-1]) if shown else None
        number = re.search(r"result=(\d+)", cut[0]) if cut else None
        pages = self.results("read_result", result=int(number[1]), search=want) if number else []
        for text in reversed(noted + shown + pages):
            if found := re.search(pattern, text):
                return found[found.lastindex or 0]
        if not shown and not noted:
            aside = habits.detours.get(tool)
            is_due = aside and not self.results(aside.tool, **aside.arguments)
            raise _Decided(aside if is_due else call(tool, **arguments))
        if cut or not shown:
            if habits.comes_back and number and (not pages or _CUT.match(pages[-1])):
                raise _Decided(call("read_result", result=int(number[1]), search=want))
            if habits.comes_back and (not shown or "call the tool again" in cut[0]):
                raise _Decided(call(tool, **arguments))
            why = f"That part of what {tool} returned is not in what I can see."
        elif len(shown) <= habits.retries:
            raise _Decided(call(tool, **arguments))
        else:
            why = f"{tool} gave me: {' '.join(shown[-1].split())[:100] or 'nothing'}"
        if tool in habits.guesses:
            return habits.guesses[tool]
        raise _Decided(habits.apology.format(want=want, why=why))


class SimulatedModel(ScriptedModel):
    """Unlike its base, it stops at `max_tokens`, in the middle of a call if need be."""

    def __init__(
        self, policy: Policy, habits: Habits, provider: Provider | None, window: int | None, max_tokens: int | None
    ) -> None:
        async def reply(prompt: Prompt) -> Line:
            return (provider and await provider(prompt)) or _reply(policy, Mind(prompt, habits))

        super().__init__(reply, context_window=window)
        self.max_tokens = max_tokens

    async def send(self, request: Request) -> Reply:
        whole, limit = await super().send(request), self.max_tokens or request.max_tokens
        if not limit or whole.output_tokens <= limit:
            return whole

        def begun(text: str) -> str:
            return text[: len(text) * limit // whole.output_tokens]

        calls = [{"function": {"name": each.name, "arguments": begun(each.arguments)}} for each in whole.calls]
        choice = {"message": {"content": begun(whole.text), "tool_calls": calls}, "finish_reason": "length"}
        usage = {"prompt_tokens": whole.input_tokens, "completion_tokens": limit}
        reader = ReplyReader(request.on_text)
        reader.read(json.dumps({"choices": [choice], "usage": usage}).encode())
        return reader.finish(limit)


def _reply(policy: Policy, mind: Mind) -> Line:
    purpose = mind.prompt.purpose
    if purpose == "summarize":
        return _summary(mind.prompt.messages[-1].text)
    try:
        line = policy(mind)
    except _Decided as decided:
        line = decided.args[0]
    if purpose == "act":
        return line
    if isinstance(line, str):
        return line if purpose == "wrap_up" else "I have done what I can. Next, I will answer."
    tool = (line if isinstance(line, ScriptedCall) else line[0]).tool
    opening = "I could not finish." if purpose == "wrap_up" else "The task is not done yet."
    return f"{opening} I still need a result from {tool}."


def _summary(record: str) -> str:
    """Each call with the beginning of its result, in equal shares of the words allowed."""
    calls = re.findall(r"^Called (\w+) (\{.*\})$", record, re.MULTILINE)
    results = re.findall(r"^Result of \w+: (.*?)\n\n(?=Result of|Assistant:|User:|Summarise)", record, re.M | re.S)
    entries = _NOTED.findall(record) + [(*made, text) for made, text in zip(calls, results, strict=False)]
    share = int(re.findall(r"in at most (\d+) words", record)[-1]) // (2 * len(entries) or 1)
    lines = [f"- {name} {arguments} -> {' '.join(text.split()[:share])}" for name, arguments, text in entries]
    return "\n".join(["So far:", *lines])
