"""Makes room before each request: the variant's measures in order, from the gentlest to the last resort."""

from collections.abc import Callable
from itertools import takewhile

from harness.context.compress import compress
from harness.context.inject import reminder
from harness.context.reader import READER, reader_for
from harness.context.recall import SlidingWindow
from harness.context.shorten import NOTICE_TOKENS, SMALLEST_CAP, Shortener
from harness.context.trim import Trimmer, measure
from harness.context.turns import Turn, shown_turns
from harness.model.caller import ModelCaller
from harness.model.failures import ModelFailure
from harness.state import State
from harness.state.transcript import DIGESTS
from harness.tools.declare import Tool
from harness.variant import Variant
from harness_telemetry.events import Overflowed, Reminded, Trimmed, Warned
from harness_telemetry.messages import Message
from harness_telemetry.recorder import Recorder

SHRINK = 0.7
MARGIN = 0.1  # a reduction that gains less of the window than this would be needed again at once
UNMASKED_TURNS = 2


class ContextExhausted(Exception):
    error_type = "context_exhausted"


class ContextManager:
    def __init__(self, state: State, variant: Variant, recorder: Recorder, caller: ModelCaller) -> None:
        self.state, self.variant, self.recorder, self._caller = state, variant, recorder, caller
        self._shortener = Shortener(state, variant, recorder, caller.counter)
        self._trimmer = Trimmer(state, recorder, caller.counter)
        self._sliding_window = SlidingWindow(state, variant, recorder)

    async def make_room(self, prompt: tuple[Message, ...], is_last: bool = False) -> None:
        """Raises ContextExhausted if the request cannot be made to fit."""
        variant, state = self.variant, self.state
        extra = sum(message.tokens for message in prompt)

        def fill() -> float:
            return state.window.fill(state.transcript.tokens + extra)

        def is_over(share: float | None) -> bool:
            return share is not None and fill() >= share

        self._shortener.cap_fresh_results()
        if variant.keep_turns:
            self._sliding_window.slide(variant.keep_turns)
        if is_over(variant.warn_at) and "context" not in state.progress.warnings:
            self.recorder.record(Warned(about="context", note=f"The context is {fill():.0%} full."))
        if variant.reduce_at and is_over(variant.reduce_at):
            await self._reduce(variant.reduce_at, is_over, is_last)
        if is_over(variant.truncate_at):
            self._trimmer.keep_last_turns(variant.truncate_keep_turns, "truncate", "truncate_at")
        if variant.remind == "after_reduction" and state.start.constraints and state.progress.owes_reminder:
            note = "The constraints were restated after a reduction."
            self.recorder.record(Reminded(note=note, messages=(reminder(state, self._caller.counter),)))
        if variant.on_overflow != "fail" and state.window.size:
            self._force_fit(extra)
        if state.window.size and state.window.estimate(state.transcript.tokens + extra) >= state.window.size:
            raise ContextExhausted(f"{sizes(state, extra)}.")

    def learn_window(self, failure: ModelFailure, may_recover: bool) -> None:
        variant, window, estimate = self.variant, self.state.window, self.state.tokens
        if failure.reported_tokens:
            size = min(max(failure.reported_tokens, window.largest_accepted), int(estimate * 0.9))
        elif 0 < failure.window < estimate + window.answer_room:
            size = failure.window
        else:  # the provider names no window, or counts more than we do
            size = int(estimate * SHRINK)
        if failure.window and variant.on_overflow == "adapt":
            self._caller.model.stated_window = failure.window
        noticed_by = "usage" if failure.reported_tokens else "error"
        size = min(size, window.size or size)
        note = f"A request of about {estimate:,} tokens overflowed. The window is now taken to be {size:,}."
        self.recorder.record(Overflowed(noticed_by=noticed_by, estimated_tokens=estimate, window=size, note=note))
        if variant.on_overflow == "fail" or not may_recover:
            raise ContextExhausted(f"{sizes(self.state)} ({str(failure).rstrip('.')}).") from failure
        if variant.on_overflow == "truncate":
            self._trimmer.keep_last_turns(variant.overflow_keep_turns, "overflow", "overflow")

    def standing_reminder(self) -> tuple[Message, ...]:
        """Sent after the context and not kept in it, so that copies do not pile up."""
        is_due = self.variant.remind == "every_step" and self.state.start.constraints and self.state.progress.steps
        return (reminder(self.state, self._caller.counter),) if is_due else ()

    def reader(self) -> Tool:
        return reader_for(self.state.transcript, lambda: self._shortener.cap_of(READER.name) or 2000)

    async def _reduce(self, share: float, is_over: Callable[[float], bool], is_last: bool) -> None:
        variant = self.variant
        if variant.mask and self.state.transcript.files:
            self._shortener.mask_old_files()
            if not is_over(share):
                return
        # After the last request nothing can be read again, so it keeps its results for as long as they fit.
        if variant.mask and (not is_last or is_over(variant.truncate_at or 1)):
            self._mask()
        if variant.summarize and not is_last and is_over(share - MARGIN * variant.mask):
            await self._summarise()

    def _mask(self) -> None:
        transcript, window = self.state.transcript, self.state.window
        old = [each for turn in _old_turns(self.state) for each in turn.result_ids]
        unmasked = [each for each in old if transcript.context[each].kind != "masked"]
        if sum(transcript.context[each].tokens for each in unmasked) * window.scale >= window.size * MARGIN / 2:
            self._shortener.mask_old_results(unmasked, "reduce_at")

    async def _summarise(self) -> None:
        turns, window = shown_turns(self.state.transcript), self.state.window
        older = turns[: len(turns) // 2]
        tokens = sum(turn.tokens for turn in older) + sum({turn.task.id: turn.task.tokens for turn in older}.values())
        if older and older[-1].task.id == self.state.transcript.task.id:
            tokens -= self.state.transcript.task.tokens
        if older and tokens * window.scale >= window.size * MARGIN:
            await compress(self._caller, self._trimmer, older, turns[len(older) :], "reduce_at")

    def _force_fit(self, extra: int) -> None:
        """Gives up older turns, then the bulk of the latest results, then the latest turn, then the digests."""
        transcript, window = self.state.transcript, self.state.window

        def excess() -> float:
            counted = transcript.tokens + extra
            return ((window.fill(counted) - 1) * window.size + window.doubt(counted)) / window.scale

        if excess() <= 0:
            return
        while excess() > 0 and len(turns := shown_turns(transcript)) > 1:
            count, gained = 0, -window.size * MARGIN
            while count < len(turns) - 1 and gained < excess():
                count, gained = count + 1, gained + turns[count].tokens
            self._trimmer.drop(turns[:count], turns[count:], "truncate", "window_full")
        turns = shown_turns(transcript)
        if excess() > 0 and turns:
            self._squeeze([transcript.context[each] for each in turns[-1].result_ids], excess())
        if window.estimate(transcript.tokens + extra) >= window.size and turns:
            self._trimmer.drop(shown_turns(transcript), [], "truncate", "window_full")
        if excess() > 0 and (digests := [each for each in transcript.context.values() if each.kind in DIGESTS]):
            event = Trimmed(strategy="truncate", trigger="window_full", note="The record of earlier work was dropped.")
            measure(self.state, event, digests, [])
            self.recorder.record(event)

    def _squeeze(self, results: list[Message], excess: float) -> None:
        """Caps the largest results at one size, so that short ones stay whole."""
        room, left, cap = sum(each.tokens for each in results) - excess - 2 * NOTICE_TOKENS, len(results), 0.0
        for size in sorted(each.tokens for each in results):
            cap = room / left
            if size > cap:
                break
            room, left = room - size, left - 1
        cap = max(int(cap) - NOTICE_TOKENS - 15, SMALLEST_CAP // 3)
        long = [each for each in results if each.text_tokens > cap + NOTICE_TOKENS]
        forms = [(each, self._shortener.capped(each.id, cap)) for each in long]
        if smaller := [form for shown, form in forms if form.tokens < shown.tokens]:
            note = f"The latest results were capped at about {cap:,} tokens to fit."
            self._shortener.shorten("cap", "window_full", smaller, note)


def sizes(state: State, extra: int = 0) -> str:
    transcript, window = state.transcript, state.window
    fixed = transcript.tokens - sum(message.tokens for message in transcript.context.values())
    return (
        f"The request needs about {window.estimate(transcript.tokens + extra):,} tokens (system prompt and tools "
        f"{fixed:,}, task {transcript.task.tokens:,})"
        + (f", and the window holds {window.size:,}" if window.size else "")
    )


def _old_turns(state: State) -> list[Turn]:
    """Calls that failed bring nothing new, so they do not make the last useful results old."""
    steps, turns = state.progress.steps, shown_turns(state.transcript)
    first = next((turn.messages[0].id for turn in turns if turn.messages), 0)
    shown = takewhile(lambda step: step.reply.id + len(step.reply.calls) >= first, reversed(steps))
    failed = {each.result_id for step in shown for each in step.results.values() if each.status != "ok"}
    useful = [at for at, turn in enumerate(turns) if not (turn.result_ids and failed.issuperset(turn.result_ids))]
    return turns[: min(useful[-UNMASKED_TURNS:], default=-UNMASKED_TURNS)]
