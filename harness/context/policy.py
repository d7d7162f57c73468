"""Makes room before each request: the variant's measures in order, from the gentlest to the last resort."""

from harness.context.compress import compress
from harness.context.inject import remind_after_reduction
from harness.context.recall import slide
from harness.context.shorten import NOTICE_TOKENS, SMALLEST_CAP, cap_fresh_results, capped, mask_old_results, shorten
from harness.context.trim import drop, keep_last_turns, measure
from harness.context.turns import Turn, shown_turns
from harness.run import Run
from harness.state.transcript import DIGESTS
from harness_telemetry.events import Trimmed, Warned
from harness_telemetry.messages import Message

MARGIN = 0.1  # a reduction that gains less of the window than this would be needed again at once
UNMASKED_TURNS = 2


class ContextExhausted(Exception):
    error_type = "context_exhausted"


async def make_room(run: Run, prompt: tuple[Message, ...], is_last: bool = False) -> None:
    """Raises ContextExhausted if the request cannot be made to fit."""
    variant, state = run.variant, run.state
    extra = sum(message.tokens for message in prompt)

    def fill() -> float:
        return state.window.fill(state.transcript.tokens + extra)

    def is_over(share: float | None) -> bool:
        return share is not None and fill() >= share

    cap_fresh_results(run)
    if variant.keep_turns:
        slide(run, variant.keep_turns)
    if is_over(variant.warn_at) and "context" not in state.progress.warnings:
        run.recorder.record(Warned(about="context", note=f"The context is {fill():.0%} full."))
    if variant.reduce_at and is_over(variant.reduce_at):
        # After the last request nothing can be read again, so it keeps its results for as long as they fit.
        if variant.mask and (not is_last or is_over(variant.truncate_at or 1)):
            _mask(run)
        if variant.summarize and not is_last and is_over(variant.reduce_at - MARGIN * variant.mask):
            await _summarise(run)
    if is_over(variant.truncate_at):
        keep_last_turns(run, variant.truncate_keep_turns, "truncate", "truncate_at")
    remind_after_reduction(run)
    if variant.on_overflow != "fail" and state.window.size:
        _force_fit(run, extra)
    if state.window.size and state.window.estimate(state.transcript.tokens + extra) >= state.window.size:
        raise ContextExhausted(sizes(run, extra))


def sizes(run: Run, extra: int = 0) -> str:
    transcript, window = run.state.transcript, run.state.window
    fixed = transcript.tokens - sum(message.tokens for message in transcript.context.values())
    return (
        f"The request needs about {window.estimate(transcript.tokens + extra):,} tokens (system prompt and tools "
        f"{fixed:,}, task {transcript.task.tokens:,})"
        + (f", and the window holds {window.size:,}." if window.size else ".")
    )


def _mask(run: Run) -> None:
    transcript, window = run.state.transcript, run.state.window
    old = [each for turn in _old_turns(run) for each in turn.result_ids]
    unmasked = [each for each in old if transcript.context[each].kind != "masked"]
    if sum(transcript.context[each].tokens for each in unmasked) * window.scale >= window.size * MARGIN / 2:
        mask_old_results(run, unmasked, "reduce_at")


def _old_turns(run: Run) -> list[Turn]:
    """Calls that failed bring nothing new, so they do not make the last useful results old."""
    steps, turns = run.state.progress.steps, shown_turns(run.state.transcript)
    failed = {each.result_id for step in steps for each in step.results.values() if each.status != "ok"}
    useful = [at for at, turn in enumerate(turns) if not (turn.result_ids and failed.issuperset(turn.result_ids))]
    return turns[: min(useful[-UNMASKED_TURNS:], default=-UNMASKED_TURNS)]


async def _summarise(run: Run) -> None:
    turns, window = shown_turns(run.state.transcript), run.state.window
    older = turns[: len(turns) // 2]
    tokens = sum(turn.tokens for turn in older) + sum({turn.task.id: turn.task.tokens for turn in older}.values())
    if older and older[-1].task.id == run.state.transcript.task.id:
        tokens -= run.state.transcript.task.tokens
    if older and tokens * window.scale >= window.size * MARGIN:
        await compress(run, older, turns[len(older) :], "reduce_at")


def _force_fit(run: Run, extra: int) -> None:
    """Gives up older turns, then the bulk of the latest results, then the latest turn, then the digests."""
    transcript, window = run.state.transcript, run.state.window

    def excess() -> float:
        counted = transcript.tokens + extra
        return ((window.fill(counted) - 1) * window.size + window.doubt(counted)) / window.scale

    if excess() <= 0:
        return
    while excess() > 0 and len(turns := shown_turns(transcript)) > 1:
        count, gained = 0, -window.size * MARGIN
        while count < len(turns) - 1 and gained < excess():
            count, gained = count + 1, gained + turns[count].tokens
        drop(run, turns[:count], turns[count:], "truncate", "window_full")
    turns = shown_turns(transcript)
    if excess() > 0 and turns:
        _squeeze(run, [transcript.context[each] for each in turns[-1].result_ids], excess())
    if window.estimate(transcript.tokens + extra) >= window.size and turns:
        drop(run, shown_turns(transcript), [], "truncate", "window_full")
    if excess() > 0 and (digests := [each for each in transcript.context.values() if each.kind in DIGESTS]):
        event = Trimmed(strategy="truncate", trigger="window_full", note="The record of earlier work was dropped.")
        measure(run, event, digests, [])
        run.recorder.record(event)


def _squeeze(run: Run, results: list[Message], excess: float) -> None:
    """Caps the largest results at one size, so that short ones stay whole."""
    room, left, cap = sum(each.tokens for each in results) - excess - 2 * NOTICE_TOKENS, len(results), 0.0
    for size in sorted(each.tokens for each in results):
        cap = room / left
        if size > cap:
            break
        room, left = room - size, left - 1
    cap = max(int(cap) - NOTICE_TOKENS - 15, SMALLEST_CAP // 3)
    forms = [(each, capped(run, each.id, cap)) for each in results if each.tokens > cap + NOTICE_TOKENS]
    if smaller := [form for shown, form in forms if form.tokens < shown.tokens]:
        shorten(run, "cap", "window_full", smaller, f"The latest results were capped at about {cap:,} tokens to fit.")
