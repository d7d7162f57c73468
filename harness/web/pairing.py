"""Two runs, step against step."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import zip_longest

from harness.analysis.stored_run import StoredRun
from harness.state import State
from harness.state.progress import canonical
from harness.variant import INSTRUCTIONS_DIGEST
from harness_telemetry.events import Ended, Event, ModelCalled, Started, Stepped, Terminated, ToolCalled, WriteBegan

EXCERPT_CHARACTERS = 600
LEAD_CHARACTERS = 120
MOST_PARTS = 8

_ROUTINE = (Started, Ended, Stepped, ModelCalled, ToolCalled, WriteBegan, Terminated)


@dataclass(frozen=True)
class Part:
    role: str
    label: str
    text: str


@dataclass(frozen=True)
class Move:
    """One run's step."""

    parts: list[Part]
    asides: list[Event]  # what the harness did in it
    seq: int  # of its request; 0 if the step is inherited


@dataclass(frozen=True)
class Excerpt:
    """A text from shortly before the point at which another differs from it."""

    same: str
    rest: str
    is_cut: bool


@dataclass(frozen=True)
class Pair:
    step: int
    moves: tuple[Move | None, Move | None]

    @property
    def difference(self) -> str:
        left, right = self.moves
        if not (left and right):
            return f"only the {'left' if left else 'right'} run goes on"
        for one, other in zip_longest(left.parts, right.parts):
            if one != other:
                are_results = one and other and one.role == other.role == "tool"
                return "the same call returns something else" if are_results else "the model replies differently"
        return ""

    def shown(self, side: int) -> list[tuple[Part, Excerpt]]:
        own, others = (move.parts[:MOST_PARTS] if move else [] for move in (self.moves[side], self.moves[1 - side]))
        texts = [part.text for part in others] + [""] * len(own)
        return [(part, excerpt(part.text, text)) for part, text in zip(own, texts, strict=False)]


@dataclass(frozen=True)
class Comparison:
    setup: list[tuple[str, Excerpt, Excerpt]]  # only what differs
    pairs: list[Pair]
    parting: Pair | None
    most_parts: int = MOST_PARTS


def compare(left: StoredRun, right: StoredRun) -> Comparison:
    states = None if left.gap or right.gap else (left.state, right.state)
    one, other = _setup(left, states and states[0]), _setup(right, states and states[1])
    values = [(name, one.get(name, ""), other.get(name, "")) for name in one | other]
    setup = [(name, excerpt(a, b), excerpt(b, a)) for name, a, b in values if a != b]
    moves = zip_longest(_moves(left, states[0]), _moves(right, states[1])) if states else ()
    pairs = [Pair(step, both) for step, both in enumerate(moves, 1)]
    return Comparison(setup, pairs, next((pair for pair in pairs if pair.difference), None))


def excerpt(text: str, other: str) -> Excerpt:
    if text == other:
        return Excerpt(text[:EXCERPT_CHARACTERS], "", len(text) > EXCERPT_CHARACTERS)
    at = next(place for place, (one, two) in enumerate(zip_longest(text, other)) if one != two)
    same = text[:at] if at <= LEAD_CHARACTERS else "…" + text[at - LEAD_CHARACTERS : at]
    return Excerpt(same, text[at : at + EXCERPT_CHARACTERS], len(text) > at + EXCERPT_CHARACTERS)


def _setup(stored: StoredRun, state: State | None) -> dict[str, str]:
    start = stored.start
    found = {"agent": stored.row.agent, "model": start.model, "window": f"{start.window:,}"}
    if state:
        transcript = state.transcript
        found["task"] = transcript.task.text
        found["system prompt"] = transcript.system.text if transcript.system else ""
        found["constraints"] = "\n".join(start.constraints)
        found["tools"] = "\n".join(f"{spec.name}: {spec.description}" for spec in start.tools)
    shown = ("name", "model", "tools", INSTRUCTIONS_DIGEST)  # above, as the run really had them
    policy = {"temperature": "the agent's", "base_url": "the agent's"}
    policy |= {name: value for name, value in (start.policy or {}).items() if name not in shown}
    return found | {name: "none" if value is None else str(value) for name, value in policy.items()}


def _moves(stored: StoredRun, state: State) -> list[Move]:
    """The steps of the current task, so a fork's begin with those that it inherits."""
    asides: defaultdict[int, list[Event]] = defaultdict(list)
    for event in stored.inherited + stored.events:
        if isinstance(event, Started) and event.has_task:
            asides.clear()
        elif (event.error and isinstance(event, ModelCalled)) or not isinstance(event, _ROUTINE):
            asides[event.step].append(event)
    history, moves = state.transcript.history, []
    for number, step in enumerate(state.progress.steps, 1):
        reply = history[step.reply.id]
        parts = [Part("assistant", "says", reply.text)] if reply.text.strip() else []
        parts += [Part("assistant", "calls", " ".join(canonical(call))) for call in reply.calls]
        results = (history.get(reply.id + offset) for offset in range(1, len(reply.calls) + 1))
        parts += [Part("tool", f"result of {result.tool}", result.text) for result in results if result]
        moves.append(Move(parts, asides[number], step.asked.seq if stored.event(step.asked.seq) is step.asked else 0))
    return moves
