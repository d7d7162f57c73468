"""A conversation's state at the start of a turn, as bytes, without the old messages that a turn seldom needs.

A state that is restored from them acts as the full fold does: when it needs what was left out, it folds that after all.
"""

import hashlib
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import Struct

from harness.state import State
from harness.state.transcript import Transcript
from harness.state.window import Anchor, Window
from harness_telemetry import events, messages
from harness_telemetry.events import Compressed, Event, Reduction, Started, Trimmed
from harness_telemetry.messages import Call, Message, ToolSpec


def _digest_of_the_fold() -> bytes:
    """Other code may fold the same events otherwise. Without its source, a process trusts only itself."""
    try:
        files = [*sorted(Path(__file__).parent.glob("*.py")), Path(events.__file__), Path(messages.__file__)]
        return hashlib.sha256(b"".join(each.read_bytes() for each in files)).digest()
    except OSError:
        return os.urandom(32)


FOLD = _digest_of_the_fold()  # at import, since an upgrade changes the files under a running process


@dataclass
class Kept:
    """What a checkpoint holds of the messages that have left the context."""

    ids: set[int]
    calls_by_tool: dict[str, list[int]]  # for each tool its latest calls, without a gap
    shelved: list[int]  # the end of the shelf


class _Transcript(Struct):
    """Named as the transcript's attributes are."""

    tools: tuple[ToolSpec, ...]
    calls: dict[int, Call]
    calls_by_tool: dict[str, list[int]]
    writers: set[str]
    shelved: list[int]
    waiting: dict[int, Call]
    begun: set[int]
    fresh: set[int]
    last_shortened: int
    files: dict[str, str]
    wrap_up: Message | None
    next_id: int
    compacted: bool
    tokens: int
    tools_with_older_calls: set[str]
    shelf_floor: int
    _sealed: set[int]
    _model: tuple[str, ...]
    _offer_of_reader: Trimmed | None


class _Window(Struct):
    size: int
    widest: int
    largest_accepted: int
    _given: int
    _max_tokens: int
    _last_user_message: int
    _model: str
    _reasoning_mode: str
    _reasoning: dict[int, int]
    _dropped_reasoning: dict[int, int]
    _anchors: dict[str, Anchor]
    _habit: str


class _Checkpoint(Struct):
    start: Started
    holder: str
    users: set[str]
    is_private: bool
    rewritten: dict[str, str]
    transcript: _Transcript
    window: _Window
    # Messages and cuts are compared by identity, so each is listed once, and named by its place in the list.
    messages: list[Message]
    history: list[int]
    context: list[int]
    shelf: list[int]
    task: int
    cuts: list[tuple[Trimmed | None, Compressed | None]]
    cut_by: dict[int, int]


def encode(state: State, kept: Kept, label: str) -> bytes:
    """Only for a state whose last event began a task: its progress and usage are then empty, and need no saving."""
    transcript, ids = state.transcript, kept.ids
    places: dict[Message, int] = {}

    def listed(given: Iterable[Message]) -> list[int]:
        return [places.setdefault(each, len(places)) for each in given]

    history = listed(transcript.history[each] for each in sorted(ids & transcript.history.keys()))
    context, shelf = listed(transcript.context.values()), listed(transcript.shelf[each] for each in kept.shelved)
    (task,) = listed([transcript.task])
    cut_by = {number: by for number, by in transcript.cut_by.items() if number in ids}
    cuts = {id(by): by for by in cut_by.values()}
    place_of_cut = {each: place for place, each in enumerate(cuts)}
    window = _Window(*(getattr(state.window, name) for name in _Window.__struct_fields__))
    window._dropped_reasoning = {number: size for number, size in window._dropped_reasoning.items() if number in ids}
    checkpoint = _Checkpoint(
        start=state.start,
        holder=state.holder,
        users=state.users,
        is_private=state.is_private,
        rewritten=state.rewritten,
        transcript=_narrowed(transcript, kept),
        window=window,
        messages=list(places),
        history=history,
        context=context,
        shelf=shelf,
        task=task,
        cuts=[_by_class(each) for each in cuts.values()],
        cut_by={number: place_of_cut[id(by)] for number, by in cut_by.items()},
    )
    body = msgspec.json.encode(checkpoint)
    return _seal(label, body) + body


def _narrowed(transcript: Transcript, kept: Kept) -> _Transcript:
    saved = _Transcript(*(getattr(transcript, name) for name in _Transcript.__struct_fields__))
    saved.calls = {number: call for number, call in transcript.calls.items() if number in kept.ids}
    saved.calls_by_tool = {name: kept.calls_by_tool.get(name, []) for name in transcript.calls_by_tool}
    shortened = {name for name, ids in saved.calls_by_tool.items() if len(ids) < len(transcript.calls_by_tool[name])}
    saved.tools_with_older_calls = transcript.tools_with_older_calls | shortened
    if left_out := len(transcript.shelved) - len(kept.shelved):
        saved.shelved, saved.shelf_floor = kept.shelved, max(saved.shelf_floor, transcript.shelved[left_out - 1])
    may_be_sent = (*transcript.context.values(), *map(transcript.shelf.__getitem__, kept.shelved))
    digests = {file.digest for message in may_be_sent for file in message.files}
    saved.files = {digest: data for digest, data in transcript.files.items() if digest in digests}
    saved._sealed = transcript._sealed & kept.ids
    return saved


def _by_class(cut: Reduction) -> tuple[Trimmed | None, Compressed | None]:
    """Without the summary, ledger or short forms that it made: blame asks only which cut it was, and when."""
    cut = msgspec.structs.replace(cut, messages=())
    return cut if isinstance(cut, Trimmed) else None, cut if isinstance(cut, Compressed) else None


def decode(data: bytes, label: str, earlier: Callable[[], list[Event]]) -> State | None:
    """None if it is damaged, or was written by other code or under another label. `earlier` gives what it covers."""
    seal, body = data[:32], data[32:]
    if seal != _seal(label, body):
        return None
    try:
        saved, state = msgspec.json.decode(body, type=_Checkpoint), State()
    except msgspec.DecodeError:
        return None
    state.fold(saved.start)  # which begins the task's progress; all else that it does is overwritten
    state.holder, state.users = saved.holder, saved.users
    state.is_private, state.rewritten = saved.is_private, saved.rewritten
    transcript = state.transcript
    vars(transcript).update(msgspec.structs.asdict(saved.transcript))
    vars(state.window).update(msgspec.structs.asdict(saved.window))
    transcript.history, transcript._context, transcript.shelf = (
        {message.id: message for message in map(saved.messages.__getitem__, places)}
        for places in (saved.history, saved.context, saved.shelf)
    )
    transcript.task = saved.messages[saved.task]
    cuts = [by for pair in saved.cuts for by in pair if by]
    transcript.cut_by = {number: cuts[place] for number, place in saved.cut_by.items()}
    transcript.past = _Past(earlier, state.window)
    return state


def _seal(label: str, body: bytes) -> bytes:
    return hashlib.sha256(FOLD + label.encode() + body).digest()


@dataclass
class _Past:
    earlier: Callable[[], list[Event]]
    window: Window
    since: list[Event] = field(default_factory=list)

    _covered: State | None = None

    def read(self) -> State:
        self._covered = self._covered or State.of(self.earlier())
        return self._covered

    def fill_in(self, transcript: Transcript) -> None:
        """The messages that the transcript has stay the same objects."""
        state = self.read()
        whole = state.transcript
        for event in self.since:
            whole.fold(event)
            state.window.fold(event)
        transcript.history = whole.history | transcript.history
        transcript.shelf = whole.shelf | transcript.shelf
        transcript.cut_by = whole.cut_by | transcript.cut_by
        transcript.files = whole.files | transcript.files
        for name in ("calls", "calls_by_tool", "tools_with_older_calls", "shelved", "shelf_floor", "_sealed"):
            setattr(transcript, name, getattr(whole, name))
        self.window._dropped_reasoning = state.window._dropped_reasoning
