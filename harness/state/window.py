"""How large the window is, and how large a request is in the provider's own tokens."""

from collections.abc import Iterable
from dataclasses import dataclass

from harness_telemetry.events import Event, FellBack, ModelCalled, Overflowed, Reduction, Started, Trimmed

MOST_ANSWER_ROOM = 4096
TEMPLATE_TOKENS = 400  # the most that a chat template is believed to add
DOUBT = 0.3  # a vocabulary that splits numbers into digits counts a log about this much higher
PRIOR_TOKENS = 50  # the weight of the belief that the provider counts as we do


@dataclass(slots=True)
class Anchor:
    """An estimate without reasoning. It starts from the last believable report, and scales only what changed since."""

    counted: int = 0
    reported: int = 0
    reasoning: int = 0
    missed: int = 0
    counted_growth: int = PRIOR_TOKENS
    reported_growth: int = PRIOR_TOKENS
    is_ruled_out: bool = False  # the last report was too high without more of the reasoning

    @property
    def scale(self) -> float:
        return min(max(self.reported_growth / self.counted_growth, 0.5), 2.5)

    def estimate(self, counted: int) -> int:
        return max(round(self.reported + self.scale * (counted - self.counted)), counted // 2)

    def least_report(self, counted: int, reasoning: int) -> float:
        unsure = DOUBT * max(self.reasoning - reasoning, 0)  # the size of the reasoning that went was an estimate too
        return (max(self.estimate(counted) - unsure, counted // 2) + reasoning) * (0.75 if self.reported else 0.5)

    def learn(self, counted: int, reported: int, reasoning: int) -> bool:
        """Whether the report is believable."""
        reported -= reasoning
        self.missed += abs(self.estimate(counted) - reported)
        self.is_ruled_out = reported > 2.5 * counted + TEMPLATE_TOKENS
        if self.is_ruled_out or reported < 0.4 * counted:
            return False
        # A small first request is mostly template, which says nothing about how further text will count.
        if (self.reported or counted > 1000) and counted > self.counted and reported > self.reported:
            self.counted_growth += counted - self.counted
            self.reported_growth += reported - self.reported
        self.counted, self.reported, self.reasoning = counted, reported, reasoning
        return True


class Window:
    """A server counts none of the reasoning that goes back, that since the user last spoke, or all of it.

    None says which. So there is an anchor for each habit, and the one that has missed by least gives the estimate.
    """

    def __init__(self) -> None:
        self.size = 0  # 0 is unbounded
        self.widest = 0  # of the sizes that it was given, since agents that share a conversation have their own
        self.largest_accepted = 0
        self._given = self._max_tokens = self._last_user_message = 0
        self._model = self._reasoning_mode = ""
        self._reasoning: dict[int, int] = {}  # its tokens, by the id of each reply in the context that has some
        self._dropped_reasoning: dict[int, int] = {}
        self._forget_reports()

    def _forget_reports(self) -> None:
        self._anchors = {habit: Anchor() for habit in ("none", "recent", "all")}
        self._habit, self.largest_accepted = "none", 0

    @property
    def scale(self) -> float:
        """The provider's tokens for each of ours."""
        return self._anchors[self._habit].scale

    @property
    def answer_room(self) -> int:
        return min(self._max_tokens, self.size // 2) or min(MOST_ANSWER_ROOM, self.size // 8)

    def estimate(self, counted: int) -> int:
        return self._anchors[self._habit].estimate(counted) + self._counted_reasoning(self._habit)

    def fill(self, counted: int) -> float:
        return (self.estimate(counted) + self.answer_room) / self.size if self.size else 0

    def doubt(self, counted: int) -> float:
        """By how many tokens the estimate may be too low. It fades as the provider's reports cover more text."""
        anchor = self._anchors[self._habit]
        added = max(counted - anchor.counted, 0)
        return DOUBT * added * added / (added + anchor.counted_growth) if anchor.reported else 0

    def least_report(self, call: ModelCalled) -> float:
        """A server that reports fewer input tokens than this has cut the request, whatever its habit."""
        possible = {habit: anchor for habit, anchor in self._anchors.items() if not anchor.is_ruled_out}
        return min(
            anchor.least_report(call.counted_tokens, self._counted_reasoning(habit, call))
            for habit, anchor in (possible or self._anchors).items()
        )

    def _counted_reasoning(self, habit: str, call: ModelCalled | None = None) -> int:
        mode = call.reasoning_mode if call else self._reasoning_mode
        if habit == "none" or mode == "drop" or (habit == "recent" and call and call.prompt):
            return 0
        since = self._last_user_message if habit == "recent" else 0
        return sum(tokens for reply, tokens in self._reasoning.items() if reply > since)

    def fold(self, event: Event) -> None:
        for message in event.messages:
            if message.role == "user":
                self._last_user_message = max(self._last_user_message, message.id)
        match event:
            case ModelCalled(purpose="act", status="ok"):
                self._learn(event)
            case Reduction():
                _move(event.dropped, self._reasoning, self._dropped_reasoning)
                _move(event.restored if isinstance(event, Trimmed) else (), self._dropped_reasoning, self._reasoning)
            case Overflowed():
                self.size = event.window
            case Started():
                if event.model != self._model:
                    self._forget_reports()
                # What an overflow taught holds for the rest of the task, unless the window is set anew.
                if event.messages or (event.model, event.window) != (self._model, self._given):
                    self.size = self._given = event.window
                self._max_tokens, self._model = event.max_tokens, event.model
                self.widest = max(self.widest, event.window)
            case FellBack(target="model"):
                self._forget_reports()
                self.size, self._max_tokens, self._model = event.window, event.max_tokens, event.substitute
                self.widest = max(self.widest, event.window)

    def _learn(self, call: ModelCalled) -> None:
        for habit, anchor in self._anchors.items() if call.input_tokens else ():
            if anchor.learn(call.counted_tokens, call.input_tokens, self._counted_reasoning(habit, call)):
                self.largest_accepted = max(self.largest_accepted, call.input_tokens)
        # Until the reports tell them apart, a provider that requires all reasoning is taken to count it.
        likeliest = ("none", "all", "recent") if call.reasoning_mode == "require" else ("none", "recent", "all")
        self._habit = min(likeliest, key=lambda habit: self._anchors[habit].missed)
        self._reasoning_mode = call.reasoning_mode
        if call.kept_reasoning_tokens:
            self._reasoning |= {reply.id: call.kept_reasoning_tokens for reply in call.messages}


def _move(ids: Iterable[int], source: dict[int, int], target: dict[int, int]) -> None:
    target |= {each: source.pop(each) for each in ids if each in source}
