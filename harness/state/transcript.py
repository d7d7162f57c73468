"""Every message of a run, and which of them the model sees now."""

import heapq
from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from msgspec.structs import replace

from harness.state.signatures import for_another_model, for_another_place, is_sealed
from harness_telemetry.events import (
    Attached,
    Checked,
    Edited,
    Event,
    FellBack,
    LookedAgain,
    ModelCalled,
    Reduction,
    Started,
    Trimmed,
    WriteBegan,
)
from harness_telemetry.messages import Call, Message, ToolSpec

DIGESTS = ("summary", "ledger")
_NEVER_ANSWERED = "The run ended before this call gave a result, so its outcome is unknown."


class Past(Protocol):
    """What a checkpoint left out."""

    since: list[Event]  # the events that were folded after it

    def read(self) -> object:
        """The slow part of `fill_in`, which changes no transcript, so that another thread can do it beforehand."""

    def fill_in(self, transcript: "Transcript") -> None: ...


class Transcript:
    """Ids give the order. A reply's results take the ids that follow its own, whichever call finishes first.

    While it has a `past`, old messages are missing. Read them through `recent.py`, or call `complete` first.
    """

    def __init__(self) -> None:
        self.system: Message | None = None
        self.tools: tuple[ToolSpec, ...] = ()
        self.task = Message("user")
        self.history: dict[int, Message] = {}  # whole, whatever was cut later
        self.shelf: dict[int, Message] = {}  # left behind by the sliding window, and open to recall
        self.shelved: list[int] = []  # the shelf's ids, in order
        self.calls: dict[int, Call] = {}  # by the id of the result
        self.calls_by_tool: dict[str, list[int]] = {}  # their ids, for every tool that was ever called
        self.writers: set[str] = set()  # the tools that were ever offered as not idempotent
        self.waiting: dict[int, Call] = {}
        self.begun: set[int] = set()  # waiting calls that may have changed the world
        self.fresh: set[int] = set()  # results that the model has yet to see
        self.last_shortened = 0  # the newest result that was capped or masked, but for the reader's own
        self.cut_by: dict[int, Reduction] = {}  # for each message that was shortened or dropped, what first did that
        self.files: dict[str, str] = {}  # in base64, by their digests
        self.wrap_up: Message | None = None
        self.next_id = 1
        self.compacted = False
        self.tokens = 0  # by our own count, with the system prompt and the tools
        self.past: Past | None = None
        self.tools_with_older_calls: set[str] = set()  # in that past
        self.shelf_floor = 0  # the id of the last shelved message in that past
        self._context: dict[int, Message] = {}
        self._in_order = True
        self._sealed: set[int] = set()  # replies whose reasoning may have to go
        self._model: tuple[str, ...] = ()
        self._offer_of_reader: Trimmed | None = None

    @property
    def context(self) -> dict[int, Message]:
        if not self._in_order:
            self._context, self._in_order = dict(sorted(self._context.items())), True
        return self._context

    @property
    def id_of_next_task(self) -> int:
        """One id is left free for the wrap-up of the task before."""
        return self.next_id + bool(self.wrap_up)

    def request(self, prompt: tuple[Message, ...] = ()) -> list[Message]:
        return [*([self.system] if self.system else ()), *self.context.values(), *prompt]

    def spec(self, name: str) -> ToolSpec | None:
        return next((each for each in self.tools if each.name == name), None)

    def complete(self) -> None:
        """Reads what a checkpoint left out, which takes as long as the conversation is."""
        if self.past:
            self.past.fill_in(self)
            self.past = None

    def calls_to(self, tools: Iterable[str]) -> Iterator[int]:
        """Their ids, latest first, from the whole conversation."""
        return heapq.merge(*(self._calls_to(each) for each in tools if each in self.calls_by_tool), reverse=True)

    def _calls_to(self, tool: str) -> Iterator[int]:
        at_hand, has_older = self.calls_by_tool[tool], tool in self.tools_with_older_calls
        yield from reversed(at_hand)
        if has_older:
            self.complete()
            yield from self.calls_by_tool[tool][::-1][len(at_hand) :]

    def _needs_past(self, event: Event) -> bool:
        if isinstance(event, Trimmed):
            return any(each not in self.shelf for each in event.restored)
        if isinstance(event, Attached):
            return bool(event.file and not event.base64 and event.file.digest not in self.files)
        return isinstance(event, Edited)

    def fold(self, event: Event) -> None:
        if self.past and self._needs_past(event):
            self.complete()
        if self.past:
            self.past.since.append(event)
        if isinstance(event, Reduction):
            self._reduce(event)
        elif isinstance(event, Edited):
            self._edit(event)
        else:
            self._note(event)
            # A prompt is not kept, so a reply to one has lost what came before it.
            has_moved = isinstance(event, ModelCalled) and event.prompt
            for message in map(for_another_place, event.messages) if has_moved else event.messages:
                self._add(message)

    def _note(self, event: Event) -> None:
        match event:
            case ModelCalled(purpose="act", status="ok"):
                self.fresh, self.wrap_up = set(), None
            case ModelCalled(purpose="wrap_up", status="ok"):
                self.wrap_up = event.reply and for_another_place(event.reply)
            case WriteBegan():
                self.waiting[event.result_id] = self.calls[event.result_id]  # again, if it is a fallback's write
                self.begun.add(event.result_id)
            case Attached() if event.file:
                self.files.setdefault(event.file.digest, event.base64)
            case LookedAgain() if event.dropped:
                self.tokens -= sum(self._context.pop(each).tokens for each in event.dropped)
                self._unseal(min(event.dropped))
            case Checked(source="guard", status="fail" | "error") if self.task.id in self._context:
                self.tokens -= self._context.pop(self.task.id).tokens  # so that no later turn shows it to the model
                del self.history[self.task.id]
            case FellBack(target="model"):
                self._change_model(event.substitute, "")
            case Started():
                self._start(event)

    def _change_model(self, *model: str) -> None:
        if model != self._model:
            self._model = model
            self._unseal(0, for_another_model)

    def _unseal(self, first: int, change: Callable[[Message], Message] = for_another_place) -> None:
        for each in [each for each in self._sealed if each >= first]:
            for place in (self._context, self.shelf, self.history):
                if each in place:
                    place[each] = change(place[each])
            if not is_sealed(self.history[each]):
                self._sealed.remove(each)

    def _start(self, event: Started) -> None:
        before = self.system and self.system.text, self.tools
        if event.has_task:
            self._close_task()
        self.system, self.tools = event.system, event.tools
        self.writers.update(each.name for each in event.tools if not each.idempotent)
        fixed = event.tool_tokens + (event.system.tokens if event.system else 0)
        if (offer := self._offer_of_reader) and offer.reader and not self.spec(offer.reader.name):
            self.tools, fixed = (*self.tools, offer.reader), fixed + offer.reader_tokens  # old notices still name it
        self.tokens = fixed + sum(message.tokens for message in self._context.values())
        self._change_model(event.model, event.provider)
        if self._sealed and before != (self.system and self.system.text, self.tools):
            self._unseal(0)
        for message in event.history:
            self._add(message)

    def _edit(self, event: Edited) -> None:
        for message in event.messages:
            self._show(message)
            if message.kind not in DIGESTS:
                self.history[message.id] = message
            if message.role == "tool":
                self.fresh.add(message.id)
            elif message.id == self.task.id:
                self.task = message
        self.waiting |= {each: self.calls[each] for each in event.reopened}
        self._unseal(min((*event.edited, *event.reopened), default=self.next_id))

    def _close_task(self) -> None:
        for result_id, call in list(self.waiting.items()):
            self._add(Message("tool", _NEVER_ANSWERED, result_id, tokens=20, call_id=call.id, tool=call.name))
        if self.wrap_up:
            self._add(replace(self.wrap_up, id=self.next_id))
            self.wrap_up = None

    def _add(self, message: Message) -> None:
        self.history[message.id] = message
        self._show(message)
        if is_sealed(message):
            self._sealed.add(message.id)
        if message.role == "tool":
            self.waiting.pop(message.id, None)
            self.begun.discard(message.id)
            self.fresh.add(message.id)
        elif message.kind == "task":
            self.task = message
        for result_id, call in enumerate(message.calls, message.id + 1):
            self.calls[result_id] = self.waiting[result_id] = call
            self.calls_by_tool.setdefault(call.name, []).append(result_id)
        self.next_id = max(self.next_id, message.id + len(message.calls) + 1)

    def _show(self, message: Message) -> None:
        if earlier := self._context.get(message.id):
            self.tokens -= earlier.tokens
        elif message.id < next(reversed(self._context), 0):
            self._in_order = False
        self._context[message.id] = message
        self.tokens += message.tokens

    def _reduce(self, event: Reduction) -> None:
        self.compacted |= bool(event.dropped)
        for each in (*event.dropped, *(event.shortened if isinstance(event, Trimmed) else ())):
            self.cut_by.setdefault(each, event)
        dropped = {each: self._context.pop(each) for each in event.dropped}
        self.tokens -= sum(message.tokens for message in dropped.values())
        for message in event.messages:
            self._show(message)
        changed = [*event.dropped, *(each.id for each in event.messages)]
        if isinstance(event, Trimmed):
            self._trim(event, dropped)
            changed += [0] if event.reader else event.restored
        self._unseal(min(changed, default=self.next_id))

    def _trim(self, event: Trimmed, dropped: dict[int, Message]) -> None:
        if event.strategy == "window":
            for each in dropped:
                if each not in self.shelf:
                    insort(self.shelved, each)
            self.shelf |= dropped
        for each in event.restored:
            if each in self.shelf:
                del self.shelved[bisect_left(self.shelved, each)]
            self._show(self.shelf.pop(each) if each in self.shelf else self.history[each])
        if event.reader:
            self._offer_of_reader = event
            self.tools += (event.reader,)
            self.tokens += event.reader_tokens
        if (offer := self._offer_of_reader) and offer.reader:
            cut = [each for each in event.shortened if self.history[each].tool not in ("", offer.reader.name)]
            self.last_shortened = max([self.last_shortened, *cut])
