"""What the rules ask of one failed run, each worked out once and only if asked."""

from typing import NamedTuple

from harness.blame import reading
from harness.blame.calls import CallReview
from harness.blame.expectation import Expectation, expectation_of
from harness.blame.findings import Finding
from harness.blame.terms import LONGEST_READ, plain, values, words
from harness.state import State
from harness.state.transcript import DIGESTS
from harness_telemetry.events import Reduction, Trimmed
from harness_telemetry.lazy import lazy
from harness_telemetry.messages import Message, ToolSpec
from harness_telemetry.vocabulary import Blame, Reason

REVIEWED_STEPS = 100
RECENT_STEPS = 3


class Cut(NamedTuple):
    """A message of which the model no longer saw all."""

    whole: Message
    shown: str
    by: Reduction

    @property
    def name(self) -> str:
        return f"the result of {self.whole.tool}" if self.whole.tool else "an earlier message"

    @property
    def how(self) -> str:
        strategy = self.by.strategy if isinstance(self.by, Trimmed) else "summary"
        return f"the {strategy if strategy in ('cap', 'mask', 'summary') else 'trim'} at step {self.by.step}"


class Inquiry:
    def __init__(self, state: State, reason: Reason) -> None:
        self.state, self.reason, self.steps, self.transcript = state, reason, state.progress.steps, state.transcript
        self.task = state.transcript.task.text[:LONGEST_READ]
        self.culprit: list[CallReview | None] | None = None
        self.doubts: list[tuple[Finding, tuple[Blame, ...]]] = []  # what might explain the failure, if nothing does

    @lazy
    def answer(self) -> str:
        """The model's last words, at a limit too."""
        said = (step.reply.text for step in reversed(self.steps) if not step.reply.calls)
        return self.transcript.wrap_up.text if self.transcript.wrap_up else next(said, "")

    @lazy
    def lack(self) -> str:
        return reading.lack_in(self.answer)

    @lazy
    def expected(self) -> Expectation | None:
        return expectation_of(self.state)

    @lazy
    def calls(self) -> list[CallReview]:
        steps = self.steps[-REVIEWED_STEPS:]
        return [CallReview(self.state, step, step.results[each]) for step in steps for each in sorted(step.results)]

    @lazy
    def worked(self) -> list[CallReview]:
        return [each for each in self.calls if each.has_worked]

    @lazy
    def standing(self) -> list[CallReview]:
        """The calls that brought nothing, and that no later one made good."""
        return [
            each for each in self.calls if each.trouble and not any(_makes_good(later, each) for later in self.worked)
        ]

    @lazy
    def in_sight(self) -> list[Message]:
        """What the model could read at the end, but for its own words, our notes and errors."""
        failed = {each.event.result_id for each in self.calls if each.trouble}
        shown = self.transcript.context.values()
        return [
            each for each in shown if each.id not in failed and (each.role == "tool" or each.kind in ("task", *DIGESTS))
        ]

    @lazy
    def cuts(self) -> list[Cut]:
        transcript, cuts = self.transcript, []
        for number, by in transcript.cut_by.items():
            whole, shown = transcript.history.get(number), transcript.context.get(number)
            if whole and (whole.role == "tool" or whole.kind == "task") and not (shown and shown.text == whole.text):
                cuts.append(Cut(whole, shown.text if shown and shown.role == whole.role else "", by))
        return cuts

    def hidden_in(self, cut: Cut) -> set[str]:
        """The task's own terms that only the part that was cut has."""
        terms = {each for each in values(self.task) if len(each) > 1} | words(self.task)
        others = [each.text for each in self.in_sight if each.id != self.transcript.task.id]
        seen = set[str]().union(*(values(text) | words(text) for text in others))
        return (terms & (values(cut.whole.text) | words(cut.whole.text))) - seen

    def topic_of(self, spec: ToolSpec | None) -> set[str]:
        """The task's words that this tool speaks of, and that no call that worked has dealt with."""
        own = _about(spec) & words(self.task)
        return own.difference(*(_about(each.spec) | words(each.text) for each in self.worked if each.spec != spec))

    def came_back_for(self, call: CallReview) -> bool:
        return any(each.tool == call.tool and each.step is not call.step for each in self.standing)

    def is_mentioned(self, call: CallReview) -> bool:
        """Whether the answer speaks of what this call was for."""
        own = _about(call.spec).difference(*(_about(each.spec) for each in self.worked if each.spec != call.spec))
        return bool(own & words(self.answer))

    def doubt(self, finding: Finding, *suspects: Blame) -> None:
        self.doubts.append((finding, suspects))


def _about(spec: ToolSpec | None) -> set[str]:
    return words(f"{spec.name} {spec.description.partition(chr(10))[0]}") if spec else set()


def _makes_good(later: CallReview, failed: CallReview) -> bool:
    if later.event.result_id <= failed.event.result_id:
        return False
    if failed.status == "unknown_tool":
        return later.step is not failed.step
    if later.tool not in (failed.tool, failed.spec and failed.spec.fallback):
        return False
    if failed.trouble and failed.trouble.blame == Blame.MODEL:
        return later.step is not failed.step
    # A call about one order is not made good by a call about another.
    wanted = {plain(each.value) for each in failed.arguments if each.source and each.is_traceable}
    return wanted <= {plain(each.value) for each in later.arguments} or (
        failed.trouble is not None and failed.trouble.blame == Blame.UNKNOWN and later.step is not failed.step
    )
