"""What the rules ask of one failed run, each worked out once and only if asked."""

import re
from typing import NamedTuple

from harness.blame import reading
from harness.blame.calls import CallReview
from harness.blame.expectation import Expectation, expectation_of
from harness.blame.findings import Finding
from harness.blame.terms import LONGEST_READ, pattern_of, plain, terms, values, words
from harness.state import State
from harness.state.recent import hearsay, latest_cuts, recent_messages
from harness.state.transcript import DIGESTS
from harness_telemetry.events import Reduction, Trimmed
from harness_telemetry.lazy import lazy
from harness_telemetry.messages import Message, ToolSpec
from harness_telemetry.vocabulary import Blame, Reason

REVIEWED_CALLS = 100
REVIEWED_CUTS = 100
RECENT_STEPS = 3

_NOTICE = re.compile(r"\[Truncated: [^\]]{0,300}\]|If you need it, call [^\]]{0,100}\]")  # ours, which has numbers too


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
        self.culprit: CallReview | None = None  # the call that the run needed and did not get
        self.doubts: list[tuple[Finding, tuple[Blame, ...]]] = []  # what might explain the failure, if nothing does

    @lazy
    def answer(self) -> str:
        """The model's last words, at a limit too."""
        said = (step.reply.text for step in reversed(self.steps) if not step.reply.calls)
        given = self.transcript.wrap_up or self.state.progress.answer
        return given.text if given else next(said, "")

    @lazy
    def lack(self) -> str:
        return reading.lack_in(self.answer)

    @lazy
    def expected(self) -> Expectation | None:
        return expectation_of(self.state)

    @lazy
    def calls(self) -> list[CallReview]:
        made = [(step, step.results[each]) for step in self.steps for each in sorted(step.results)]
        return [CallReview(self.state, *each) for each in made[-REVIEWED_CALLS:]]

    @lazy
    def worked(self) -> list[CallReview]:
        return [each for each in self.calls if each.has_worked and not each.is_rereading]

    @lazy
    def standing(self) -> list[CallReview]:
        """The calls that brought nothing, and that no later one made good."""
        return [
            each for each in self.calls if each.trouble and not any(_makes_good(later, each) for later in self.calls)
        ]

    @property
    def was_asked_again(self) -> bool:
        """Whether the model made its last call twice, as for something that it did not find there."""
        return len(self.worked) > 1 and self.worked[-1].text == self.worked[-2].text

    @lazy
    def invented(self) -> list[str]:
        """The values in the answer that the model was never told."""
        messages = (*recent_messages(self.transcript), *filter(None, [self.transcript.system]))
        told = [each.text for each in messages if each.role != "assistant" and each.kind != "note"]
        told += [each.text for each in hearsay(self.transcript)]
        unlisted = re.sub(r"(?m)^\s*\d+[.)] ", "", self.answer)  # the numbers of a list's items are no claims
        return [each for each in sorted(values(unlisted))[:50] if not any(map(pattern_of(each).search, told))]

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
        for number in latest_cuts(transcript):
            whole, shown, by = transcript.history[number], transcript.context.get(number), transcript.cut_by[number]
            if not (shown and shown.text == whole.text):
                cuts.append(Cut(whole, shown.text if shown and shown.role == whole.role else "", by))
        return cuts[-REVIEWED_CUTS:]

    @lazy
    def sighting(self) -> Message | None:
        """Where the model could read the expected answer. If the task holds it too, it is one of a choice."""
        if not (expected := self.expected) or expected.pattern.search(self.task):
            return None
        return next(
            (each for each in reversed(self.in_sight) if expected.pattern.search(_NOTICE.sub("", each.text))), None
        )

    @lazy
    def sources(self) -> list[str]:
        return [self.task, *(each.text for each in self.worked)]

    @lazy
    def unused_tool(self) -> str:
        """One that the model never tried, whose name is in the task, or else the only one that speaks of the rest."""
        unused = [each for each in self.state.start.tools if all(call.tool != each.name for call in self.calls)]
        named = [each.name for each in unused if self.topic_of(each) & words(each.name) or self._is_ordered(each)]
        described = [each.name for each in unused if self.topic_of(each)]
        return named[0] if named else described[0] if self.lack and len(described) == 1 and not self.standing else ""

    def _is_ordered(self, spec: ToolSpec) -> bool:
        """A write whose name begins with one of the task's commands."""
        verb = re.escape(spec.name.partition("_")[0])
        is_done = any(each.tool.startswith(verb) for each in self.calls)
        return not (spec.idempotent or is_done) and bool(re.search(rf"(?:^|[.,?] |and |then ){verb} ", self.task, re.I))

    def hidden_in(self, cut: Cut) -> set[str]:
        """The task's own terms that only the part that was cut has."""
        return {each for each in (terms(self.task) & terms(cut.whole.text)) - self._terms_in_sight if len(each) > 1}

    @lazy
    def _terms_in_sight(self) -> set[str]:
        return set[str]().union(*(terms(each.text) for each in self.in_sight if each.id != self.transcript.task.id))

    def topic_of(self, spec: ToolSpec | None) -> set[str]:
        """The task's words that this tool speaks of, and that no call that worked has dealt with."""
        own = _about(spec) & words(self.task) - self._shared
        return own.difference(*(covered for tool, covered in self._covered.items() if spec and tool != spec.name))

    @lazy
    def _shared(self) -> set[str]:
        """What every tool speaks of tells none from another."""
        tools = self.state.start.tools
        return set.intersection(*map(_about, tools)) if len(tools) > 1 else set()

    @lazy
    def _covered(self) -> dict[str, set[str]]:
        covered: dict[str, set[str]] = {}
        for each in self.worked:
            covered.setdefault(each.tool, _about(each.spec)).update(words(each.text))
        return covered

    def is_on_task(self, call: CallReview) -> bool:
        """Whether it is about what the task asks, or follows an earlier result."""
        return bool(self.topic_of(call.spec)) or any(each.source and each.is_traceable for each in call.arguments)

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
    if later.event.result_id <= failed.event.result_id or not failed.trouble:
        return False
    is_same_tool = later.tool in (failed.tool, failed.spec and failed.spec.fallback) or failed.status == "unknown_tool"
    is_next_try = is_same_tool and later.step is not failed.step
    if failed.trouble.blame == Blame.MODEL:  # a sound request mends a slip, whatever then comes of it
        return (
            is_next_try
            and later.status != "cancelled"
            and not (later.trouble and later.trouble.blame in (Blame.MODEL, Blame.UNKNOWN))
        )
    if not (is_same_tool and later.has_worked):
        return False
    # A call about one order is not made good by a call about another.
    found_nothing = is_next_try and reading.is_empty(failed.text)  # so other words may be the right ones
    subjects = (each for each in failed.arguments if each.names_the_subject)
    wanted = {plain(each.value) for each in subjects if each.is_identifier or not found_nothing}
    return all(any(_completes(plain(each.value), value) for each in later.arguments) for value in wanted) or (
        is_next_try and bool(failed.trouble.suspects)
    )


def _completes(value: str, earlier: str) -> bool:
    """The same, or with the letters that it lacked."""
    return value == earlier or (
        len(earlier) > 3 and earlier in value and not re.search(r"\d", value.replace(earlier, ""))
    )
