"""Whether the run needed a call that failed, or a text that was cut. Many are harmless."""

import re

from harness.blame.calls import CallReview
from harness.blame.inquiry import Cut, Inquiry
from harness.blame.terms import (
    alike,
    data_in,
    number,
    values,
    words,
)
from harness_telemetry.messages import ToolSpec

CERTAIN, LIKELY, POSSIBLE = 3, 2, 1

_SPEAKS_OF_A_CUT = re.compile(
    r"truncat|cut off|no longer|removed|earlier|forg[eo]t|lost|can(?:not|.t)? see", re.IGNORECASE
)


def needed_call(run: Inquiry) -> CallReview | None:
    """The first of the calls that brought nothing, and that the answer shows the most need of."""
    call = max(run.standing, key=lambda each: (need_of(run, each), run.came_back_for(each)), default=None)
    if not call or need_of(run, call) < LIKELY:
        return None
    sources = {each.source.id for each in call.arguments if each.source}
    if misleading := next((each for each in run.standing if each.event.result_id in sources and _misled(each)), None):
        return misleading
    # A value is often made up for want of a call that had failed.
    lacking = words(" ".join(each.name for each in call.arguments if each.is_made_up or each.is_placeholder))
    earlier = (each for each in run.standing if each.event.step < call.event.step and each.tool != call.tool)
    return next((each for each in earlier if lacking & _gives(each.spec)), call)


def need_of(run: Inquiry, call: CallReview) -> int:
    is_on_topic, came_back = bool(run.topic_of(call.spec)), run.came_back_for(call)
    is_lacked = bool(run.lack) and run.is_mentioned(call)
    is_used = call.status == "ok" and bool((values(call.text) - values(run.task)) & values(run.answer))
    is_used |= call.status == "ok" and any(
        each.source and each.source.id == call.event.result_id for later in run.worked for each in later.arguments
    )
    later = (each for other in run.calls if other.event.step > call.event.step for each in other.arguments)
    is_used |= came_back and any(not each.source and words(each.name) & words(call.tool) for each in later)
    is_used |= _misled(call) and not run.lack and call is run.calls[-1]
    is_last = not any(each.event.step >= call.event.step for each in run.worked)
    # An answer may give what was asked for, and add that something else could not be had.
    gave_up = bool(run.lack) and not (run.worked and values(run.answer) - values(run.task) - values(call.text))
    if (is_on_topic and (came_back or run.lack)) or (gave_up and is_lacked and (came_back or is_last)) or is_used:
        return CERTAIN
    is_all_there_is = gave_up and not needed_cuts(run) and (is_last or is_lacked or came_back)
    if run.unused_tool and not (is_on_topic or came_back or run.lack or _leads_to(call, run)):
        return 0
    is_one_of_several = any(each.tool == call.tool for each in run.worked) and any(
        (each.source and each.is_identifier) or (each.names_the_subject and came_back) for each in call.arguments
    )
    has_nothing_else = not any(run.is_on_task(each) for each in run.worked)
    if (
        is_on_topic
        or not run.worked
        or (is_last and (came_back or has_nothing_else))
        or is_all_there_is
        or is_one_of_several
    ):
        return LIKELY
    follows_a_lead = any(each.source and each.source.tool for each in call.arguments)
    return POSSIBLE if is_last or follows_a_lead or is_lacked or came_back else 0


def needed_cuts(run: Inquiry) -> list[Cut]:
    return [cut for cut in run.cuts if _is_needed(run, cut) and not _is_harmless(run, cut)]


def doubtful_cuts(run: Inquiry) -> list[Cut]:
    """Also those of calls that were no aside. If no call shows that, the last one may not have been."""
    asked = {each.event.result_id for each in [each for each in run.worked if run.is_on_task(each)] or run.worked[-1:]}
    return [cut for cut in run.cuts if (cut.whole.id in asked or _is_needed(run, cut)) and not _is_harmless(run, cut)]


def _is_needed(run: Inquiry, cut: Cut) -> bool:
    if any(by is cut.by for _, by in run.state.progress.refetches) or run.hidden_in(cut):
        return True
    if cut.whole.tool and run.topic_of(run.transcript.spec(cut.whole.tool)):
        return True
    last = next((each for each in reversed(run.calls) if each in run.worked or each in run.standing), None)
    if last and cut.whole.id == last.event.result_id and (run.lack or len(run.worked) == 1):
        return True
    has_searched = any(each.is_rereading for each in run.calls)
    return bool(run.lack) and (has_searched or bool(_SPEAKS_OF_A_CUT.search(run.answer)))


def _is_harmless(run: Inquiry, cut: Cut) -> bool:
    """An expected word or code that the whole text lacks was not lost with it. A number or a choice is worked out."""
    expected, guessed = run.expected, [each for each in run.invented if number(each) is None]
    if (
        guessed
        and not run.lack
        and not any(alike(cut.whole.text, each) for each in guessed)
        and not _is_needed(run, cut)
    ):
        return True  # what the model made up is of a kind that this text never had
    if not expected or number(expected.text) is not None or expected.pattern.search(run.task):
        return False
    return not (expected.pattern.search(cut.whole.text) or run.unused_tool or run.hidden_in(cut))


def _misled(call: CallReview) -> bool:
    """Its result looks like data, and is not what was asked for."""
    return bool(call.status == "ok" and call.trouble and call.trouble.rule == "bad_result" and data_in(call.text))


def _leads_to(call: CallReview, run: Inquiry) -> bool:
    """Whether it gives something that the tool which was never tried takes."""
    unused = run.transcript.spec(run.unused_tool)
    taken = unused.parameters.get("properties", ()) if unused else ()
    return bool(words(" ".join(taken)) & _gives(call.spec))


def _gives(spec: ToolSpec | None) -> set[str]:
    return words(f"{spec.name} {spec.description}") - words(str(spec.parameters)) if spec else set()
