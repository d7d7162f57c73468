"""Caps and masks tool results. The whole result stays in the history, where the model can read it on demand."""

import json
from dataclasses import dataclass

from msgspec.structs import replace

from harness.context.excerpt import Excerpter, with_notice
from harness.context.reader import READER
from harness.model.tokens import ESTIMATE, Counter
from harness.model.wires.chat import wire_tool
from harness.state import State
from harness.state.window import DOUBT
from harness.variant import Variant
from harness_telemetry.events import Trimmed
from harness_telemetry.messages import Message
from harness_telemetry.recorder import Recorder

NOTICE_TOKENS = 45
READER_TOKENS = 100
MOST_ROOM = 2000  # tokens; a window whose share is larger than this gives no more
SMALLEST_CAP = 60
SMALLEST_MASKED = 80  # a mask takes about half of this itself


@dataclass(slots=True)
class Shortener:
    state: State
    variant: Variant
    recorder: Recorder
    counter: Counter

    def cap_of(self, tool: str) -> int | None:
        variant, window, spec = self.variant, self.state.window, self.state.transcript.spec(tool)
        if variant.result_cap == "none":
            return None
        if spec and spec.max_result_tokens:
            return spec.max_result_tokens
        if variant.result_cap == "fixed" or not window.size:
            return variant.result_cap_tokens
        return max(int(window.size * variant.result_cap_share / window.scale), SMALLEST_CAP)

    def cap_fresh_results(self) -> None:
        transcript = self.state.transcript
        for result_id in sorted(transcript.fresh):
            shown = transcript.context.get(result_id)
            cap = self.cap_of(shown.tool) if shown and not shown.kind else None
            if not (shown and cap and shown.text_tokens > cap + NOTICE_TOKENS):
                continue
            if shown.tokens > self._room_for(shown, self.variant.truncate_at or 1):
                form = self.capped(result_id, cap, self._room_for(shown, self.variant.reduce_at or 1) - READER_TOKENS)
                size = form.tokens if self.variant.result_cap == "fitted" else cap
                note = f"A result of {shown.tokens:,} tokens was capped at about {size:,}."
                self.shorten("cap", "result_over_cap", [form], note)

    def _room_for(self, result: Message, fill: float) -> float:
        """Its share of what the window has free below that fill. A tool's own cap holds whatever is free."""
        transcript, window = self.state.transcript, self.state.window
        spec = transcript.spec(result.tool)
        if self.variant.result_cap != "fitted" or (spec and spec.max_result_tokens):
            return 0
        fresh = [transcript.context[each].tokens for each in transcript.fresh if each in transcript.context]
        large = [each for each in fresh if each > SMALLEST_CAP]
        free = (fill - window.fill(transcript.tokens - sum(large))) * window.size
        return min(free / (window.scale + DOUBT) / max(len(large), 1), MOST_ROOM)

    def capped(self, result_id: int, cap: int, room: float = 0) -> Message:
        whole = self.state.transcript.history[result_id]
        text = self._excerpt(whole, cap, room) if self.variant.result_cap == "fitted" else self._ends(whole, cap)
        return self._shortened(whole, text, "capped")

    def _ends(self, whole: Message, cap: int) -> str:
        tail_share = 0.2 if self.variant.result_cap == "scaled" else 0  # totals and errors tend to come last
        head = _fitting(whole, cap * (1 - tail_share), from_end=False)
        tail = _fitting(whole, cap * tail_share, from_end=True)
        advice = "Narrow your query to see the rest."
        if self._may_read():
            where = f"result={whole.id} and a search word or offset={len(head)}"
            advice = f"Only if you need them, call {READER.name} with {where}."
        left_out = len(whole.text) - len(head) - len(tail)
        notice = f"[Truncated: {left_out:,} of {len(whole.text):,} characters left out. {advice}]"
        return f"{head}\n{notice}\n{tail}".rstrip()

    def _excerpt(self, whole: Message, cap: int, room: float) -> str:
        """Like `_fitting`, it needs no vocabulary."""
        transcript, most = self.state.transcript, max(cap, room)
        earlier = (each for each in transcript.context.values() if each.kind == "capped" and each.id < whole.id)
        seen = "".join(each.text for each in earlier if transcript.history[each.id].text == whole.text)
        tokens_per_estimated = whole.text_tokens / max(ESTIMATE.text(whole.text), 1)
        characters = len(whole.text) / whole.text_tokens
        while True:
            cutter = Excerpter(transcript.task.text, seen)
            excerpt = cutter.of(whole.text, cap * characters, most * characters)
            text = with_notice(excerpt, "")
            if (size := ESTIMATE.text(text) * tokens_per_estimated) <= most or characters < 0.1:
                break
            characters *= min(most / size, 0.95)
        left_out = f"{max(len(whole.text) - len(text), 1):,} of {len(whole.text):,} characters left out"
        is_complete = cutter.has_standouts and not cutter.lost_standouts
        kept = " All that is unusual or matches the task is shown." if is_complete and not seen else ""
        advice = "Narrow your query to see the rest."
        if self._may_read():
            advice = f"Only if you need more, call {READER.name} with result={whole.id} and a search word."
        return with_notice(excerpt, f"[Truncated: {left_out}.{kept} {advice}]")

    def mask_old_results(self, result_ids: list[int], trigger: str) -> None:
        """In one batch, because each change to old messages costs a miss of the provider's prefix cache."""
        transcript, masks = self.state.transcript, []
        for shown in map(transcript.context.__getitem__, result_ids):
            spec = transcript.spec(shown.tool)
            if spec and spec.idempotent and shown.tokens >= SMALLEST_MASKED:
                how = f"call {READER.name} with result={shown.id}" if self._may_read() else "call the tool again"
                text = f"[Old result removed. It began: {shown.text[:60]!r}. If you need it, {how}.]"
                masks.append(self._shortened(shown, text, "masked"))
        if masks:
            self.shorten("mask", trigger, masks, f"Masked {len(masks)} of the old results.")

    def mask_old_files(self) -> None:
        """All but those of the current task, and those that the model has yet to see."""
        transcript, forms = self.state.transcript, []
        for shown in transcript.context.values():
            if shown.files and shown.id != transcript.task.id and shown.id not in transcript.fresh:
                text = f"{shown.text}\n[Old files removed: {', '.join(each.name for each in shown.files)}.]"
                forms.append(replace(shown, text=text, tokens=self.counter.message(text), files=()))
        if forms:
            self.shorten("mask", "old_files", forms, f"Removed the files of {len(forms)} old messages.")

    def shorten(self, strategy: str, trigger: str, forms: list[Message], note: str) -> None:
        transcript = self.state.transcript
        event = Trimmed(strategy=strategy, trigger=trigger, note=note, tokens_before=self.state.tokens)
        event.messages, event.shortened = tuple(forms), tuple(form.id for form in forms)
        if trigger != "old_files" and self._may_read() and not transcript.spec(READER.name):
            event.reader, event.reader_tokens = READER, self.counter.text(json.dumps(wire_tool(READER)))
        saved = sum(transcript.context[form.id].tokens - form.tokens for form in forms) - event.reader_tokens
        event.tokens_after = self.state.window.estimate(transcript.tokens - saved)
        self.recorder.record(event)

    def _may_read(self) -> bool:
        return self.variant.read_on_demand and all(each.name != READER.name for each in self.state.start.tools)

    def _shortened(self, message: Message, text: str, kind: str) -> Message:
        files = message.files if kind == "capped" else ()
        tokens = self.counter.message(text) + sum(each.tokens for each in files)
        return replace(message, text=text, kind=kind, tokens=tokens, files=files)


def _fitting(whole: Message, tokens: float, from_end: bool) -> str:
    """The text's beginning or end. It needs no vocabulary, so that a replay cuts at the same place anywhere."""
    tokens_per_estimated = whole.text_tokens / max(ESTIMATE.text(whole.text), 1)
    length = min(int(len(whole.text) * tokens / whole.text_tokens), len(whole.text) // (2 if from_end else 1))
    while True:
        piece = whole.text[len(whole.text) - length :] if from_end else whole.text[:length]
        size = ESTIMATE.text(piece) * tokens_per_estimated
        if size <= tokens:
            return piece
        length = min(int(length * tokens / size), length - 1)
