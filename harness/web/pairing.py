"""Two runs, step against step."""

import json
from collections import defaultdict, deque
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

from harness.analysis.changes.setups import knob_as_text
from harness.analysis.stored_run import StoredRun
from harness.state import State
from harness.state.progress import canonical
from harness.variant import INSTRUCTIONS_DIGEST
from harness_telemetry import events
from harness_telemetry.events import Edited, Event, ModelCalled, Retried, Started
from harness_telemetry.messages import Message

EXCERPT_CHARACTERS = 600
LEAD_CHARACTERS = 120
MOST_CALLS = 4
SIDES = ("A", "B")  # not left and right, since a narrow screen has one under the other

_ROUTINE = (
    *(Started, events.Ended, events.Stepped, events.Terminated, Edited),
    *(ModelCalled, events.ToolCalled, events.WriteBegan),
)


@dataclass(frozen=True)
class Part:
    role: str
    label: str = field(compare=False)
    text: str
    is_edited: bool = field(default=False, compare=False)


class Exchange(NamedTuple):
    call: Part
    result: Part | None


@dataclass(frozen=True)
class Move:
    """One run's step."""

    words: Part | None  # what the model said, or why the request failed
    exchanges: list[Exchange]
    asides: list[Event]  # what the harness did in it
    seq: int  # of its request; 0 if the step is inherited

    @property
    def has_failed(self) -> bool:
        return bool(self.words and self.words.role == "fault")


@dataclass(frozen=True)
class Excerpt:
    """A text from shortly before the point at which another differs from it."""

    same: str
    rest: str
    is_cut: bool


@dataclass(frozen=True)
class Cell:
    """What is shown of a move."""

    blocks: list[tuple[Part, Excerpt, bool]]  # each with whether the other run has something else in its place
    hidden: int  # calls
    hidden_differing: int


@dataclass(frozen=True)
class Pair:
    step: int
    moves: tuple[Move | None, Move | None]

    @cached_property
    def difference(self) -> str:
        left, right = self.moves
        failed = [name for name, move in zip(SIDES, self.moves, strict=True) if move and move.has_failed]
        if len(failed) == 1:
            return f"the request of run {failed[0]} failed"
        if not (left and right):
            return f"only run {SIDES[not left]} goes on"
        calls = [(one and one.call, other and other.call) for one, other in self._matched]
        if differing := [both for both in [(left.words, right.words), *calls] if both[0] != both[1]]:
            usual = "their requests failed in different ways" if failed else "the model replies differently"
            return _edit_in(differing, "the model's reply") or usual
        results = [(one and one.result, other and other.result) for one, other in self._matched]
        if differing := [both for both in results if both[0] != both[1]]:
            is_missing = any(None in both for both in differing)
            usual = "only one run has the call's result" if is_missing else "the same call returns something else"
            return _edit_in(differing, "the result") or usual
        return "" if left.exchanges == right.exchanges else "the model makes the same calls in another order"

    def cell(self, side: int) -> Cell:
        """Of many calls, those that differ, wherever in the step they are."""
        move, facing = self.moves[side], self.moves[1 - side]
        matched = [(own, both[1 - side]) for both in self._matched if (own := both[side])]
        differing = [(own, other) for own, other in matched if own != other]
        has_few = all(len(each.exchanges) <= MOST_CALLS for each in self.moves if each)
        is_same = all(one == other for one, other in self._matched)
        shown = (matched if has_few or is_same else differing)[:MOST_CALLS]
        order = {id(each): place for place, each in enumerate(move.exchanges if move else ())}
        parts = [(move and move.words, facing and facing.words)]
        for own, other in sorted(shown, key=lambda both: order[id(both[0])]):
            parts += zip(own, other or (None, None), strict=True)
        blocks = [
            (own, excerpt(own.text, other.text if other else ""), bool(facing) and own != other)
            for own, other in parts
            if own
        ]
        return Cell(blocks, len(matched) - len(shown), max(len(differing) - MOST_CALLS, 0) if facing else 0)

    @cached_property
    def _matched(self) -> list[tuple[Exchange | None, Exchange | None]]:
        """Equal calls face each other, so that one call more or less does not make all the later ones differ."""
        left, right = (move.exchanges if move else [] for move in self.moves)
        places: defaultdict[Part, deque[int]] = defaultdict(deque)
        for place, each in enumerate(right):
            places[each.call].append(place)
        twins = [places[each.call].popleft() if places[each.call] else None for each in left]
        spare = deque(right[place] for place in sorted(set(range(len(right))) - set(twins)))
        facing = [right[twin] if twin is not None else spare.popleft() if spare else None for twin in twins]
        return [*zip(left, facing, strict=True), *((None, each) for each in spare)]


@dataclass(frozen=True)
class Edit:
    """What a fork changed by hand, and the other run does not share."""

    side: str
    subject: str
    before: Excerpt
    after: Excerpt


@dataclass(frozen=True)
class Comparison:
    setup: list[tuple[str, Excerpt, Excerpt]]  # only what differs
    edits: list[Edit]
    pairs: list[Pair]
    parting: Pair | None
    is_whole: bool  # otherwise a run's content is gone, and only part of the setups was compared
    sides: tuple[str, str] = SIDES


def compare(left: StoredRun, right: StoredRun) -> Comparison:
    states = None if left.gap or right.gap else (left.state, right.state)
    one, other = _setup(left, states and states[0]), _setup(right, states and states[1])
    values = [(name, one.get(name, ""), other.get(name, "")) for name in one | other]
    setup = [(name, excerpt(a, b), excerpt(b, a)) for name, a, b in values if a != b]
    if not states:
        return Comparison(setup, [], [], None, False)
    edits = [_edits(left, right), _edits(right, left)]
    moves = zip_longest(_moves(left, {each.id for each in edits[0]}), _moves(right, {each.id for each in edits[1]}))
    pairs = [Pair(step, both) for step, both in enumerate(moves, 1)]
    told = [
        Edit(side, each.subject, excerpt(each.before, each.after), excerpt(each.after, each.before))
        for side, own in zip(SIDES, edits, strict=True)
        for each in own
    ]
    return Comparison(setup, told, pairs, next((pair for pair in pairs if pair.difference), None), True)


def excerpt(text: str, other: str) -> Excerpt:
    if text == other:
        return Excerpt(text[:EXCERPT_CHARACTERS], "", len(text) > EXCERPT_CHARACTERS)
    at = next(place for place, (one, two) in enumerate(zip_longest(text, other)) if one != two)
    same = text[:at] if at <= LEAD_CHARACTERS else "…" + text[at - LEAD_CHARACTERS : at]
    return Excerpt(same, text[at : at + EXCERPT_CHARACTERS], len(text) > at + EXCERPT_CHARACTERS)


def _edit_in(differing: list[tuple[Part | None, Part | None]], subject: str) -> str:
    sides = [name for side, name in enumerate(SIDES) if any((own := two[side]) and own.is_edited for two in differing)]
    return f"{subject} was edited in {'both runs' if sides[1:] else f'run {sides[0]}'}" if sides else ""


class _Change(NamedTuple):
    id: int  # of the message; 0 for the instructions
    subject: str
    before: str
    after: str


def _edits(stored: StoredRun, other: StoredRun) -> list[_Change]:
    """Those of the forks that it comes from too, up to where the two runs' histories meet."""
    if not stored.row.parent_run:
        return []
    shared = {(each.KIND, each.started, each.span_id) for each in other.inherited + other.events}
    state, found = State(), []
    for event in stored.inherited + stored.events:
        is_own, transcript = (event.KIND, event.started, event.span_id) not in shared, state.transcript
        if is_own and isinstance(event, Edited):
            for new in event.messages:
                old = transcript.history[new.id] if new.role == "tool" else transcript.context[new.id]
                found.append(_Change(new.id, _subject(new), old.text, new.text))
        elif is_own and isinstance(event, Started) and _rewrites(event, state.first_start):
            found.append(_Change(0, "the instructions", state.first_start.instructions, event.instructions))
        state.fold(event)
    return found


def _rewrites(start: Started, earlier: Started) -> bool:
    is_fork = start.policy and earlier.policy and not (start.has_task or start.resumed)
    return bool(is_fork) and not start.instructed_by and start.instructions != earlier.instructions


def _subject(message: Message) -> str:
    if message.role == "tool":
        return f"the result of {message.tool}"
    if message.role == "assistant":
        return "the model's reply"
    return f"the {message.kind}" if message.kind else f"message {message.id}"


def _setup(stored: StoredRun, state: State | None) -> dict[str, str]:
    start = stored.start
    found = {"agent": stored.row.agent, "model": start.model, "window": f"{start.window:,}"}
    if state:
        transcript = state.transcript
        found["task"] = transcript.task.text
        earlier = (each for each in transcript.history.values() if each.id < transcript.task.id and each.text)
        found["earlier turns"] = "\n".join(f"{each.role}: {each.text}" for each in earlier)
        found["system prompt"] = transcript.system.text if transcript.system else ""
        found["constraints"] = "\n".join(start.constraints)
        found["tools"] = "\n".join(
            f"{each.name}: {each.description} {json.dumps(each.parameters)}" for each in start.tools
        )
    shown = ("name", "model", "tools", INSTRUCTIONS_DIGEST)  # above, as the run really had them
    policy = {"temperature": "the agent's", "base_url": "the agent's"}
    policy |= {name: value for name, value in (start.policy or {}).items() if name not in shown}
    return found | {name: "none" if value is None else knob_as_text(value) for name, value in policy.items()}


def _moves(stored: StoredRun, edited: set[int]) -> list[Move]:
    """The steps of the current task, so a fork's begin with those that it inherits."""
    asides: defaultdict[int, list[Event]] = defaultdict(list)
    for event in stored.inherited + stored.events:
        if isinstance(event, Started) and event.has_task:
            asides.clear()
        elif (event.error and isinstance(event, ModelCalled)) or not isinstance(event, _ROUTINE):
            asides[event.step].append(event)
    history, moves = stored.state.transcript.history, []
    for number, step in enumerate(stored.state.progress.steps, 1):
        reply, exchanges = history[step.reply.id], []
        for place, call in enumerate(reply.calls, 1):
            label = f"call {place:,} of {len(reply.calls):,}" if reply.calls[1:] else "calls"
            result = history.get(reply.id + place)
            returned = Part("tool", f"result of {result.tool}", result.text, result.id in edited) if result else None
            exchanges.append(Exchange(Part("assistant", label, " ".join(canonical(call))), returned))
        is_edited = reply.id in edited
        words = Part("assistant", "says", reply.text, is_edited) if reply.text.strip() or is_edited else None
        moves.append(Move(words, exchanges, asides[number], _own_seq(stored, step.asked)))
    return moves + _unanswered(stored, asides[len(moves) + 1])


def _unanswered(stored: StoredRun, happened: list[Event]) -> list[Move]:
    """A last step whose request got no reply. The state has no such step."""
    attempts = [each for each in happened if isinstance(each, ModelCalled) and each.purpose == "act"]
    if not attempts:
        return []
    last = attempts[-1]
    label = f"the request failed{f' {len(attempts)} times' if attempts[1:] else ''}"
    others = [each for each in happened if not isinstance(each, ModelCalled | Retried)]
    return [Move(Part("fault", label, last.note or last.status), [], others, _own_seq(stored, last))]


def _own_seq(stored: StoredRun, event: Event) -> int:
    return event.seq if stored.event(event.seq) is event else 0
