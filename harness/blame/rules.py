"""Who is to blame, as a table. The first rule that applies to the reason and finds its evidence decides."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from harness.blame import answers, limits
from harness.blame.calls import CallReview
from harness.blame.findings import Finding
from harness.blame.inquiry import Inquiry
from harness.blame.need import needed_call
from harness_telemetry.vocabulary import CAPPED, TRANSIENT, UNUSABLE, Blame, Reason

Finder = Callable[[Inquiry], Finding | None]


@dataclass(frozen=True)
class Rule:
    name: str
    reasons: tuple[Reason, ...]
    find: Finder
    blame: Blame


def _request_failed(says: str, *statuses: str) -> Finder:
    def find(run: Inquiry) -> Finding | None:
        failure = run.state.progress.model_failure
        if not failure or failure.status not in statuses:
            return None
        return Finding(f"{says} ({failure.model}: {failure.note.rstrip('.')})", failure)

    return find


def _crashed_without_deps(run: Inquiry) -> Finding | None:
    crashes = (each for each in run.state.progress.faults.values() if "'NoneType' object" in each.messages[0].text)
    if run.state.start.lacks_deps and (crash := next(crashes, None)):
        return Finding(f"{crash.tool} crashed because this run was given no deps", crash)
    return None


def _hooked_call(run: Inquiry) -> Finding | None:
    """What the model read then is not what the tool gave for the model's own request."""
    last = next((step.results.values() for step in reversed(run.steps) if step.results), ())
    suspects = [*([run.culprit.event] if run.culprit else ()), *(each for each in last if each.status == "denied")]
    if event := next((each for each in suspects if each.hook), None):
        did = "refused" if event.status == "denied" else "changed"
        return Finding(f"the hook {event.hook} {did} a call of {event.tool} that the run needed", event)
    return None


def _reply_ended(says: str, *finish_reasons: str, by_our_limit: bool = False) -> Finder:
    def find(run: Inquiry) -> Finding | None:
        progress = run.state.progress
        last = progress.last_word.asked if run.steps else None
        asked = progress.model_failure if run.reason == Reason.MODEL_ERROR else last
        if asked and asked.finish_reason in finish_reasons and (asked.max_tokens or not by_our_limit):
            return Finding(says.format(asked.max_tokens), asked)
        return None

    return find


def _call(rule: str) -> Finder:
    """The call that the run needed and did not get, if this is what went wrong with it."""

    def find(run: Inquiry) -> Finding | None:
        call = run.culprit
        return Finding(call.trouble.says, call.event) if call and call.trouble and call.trouble.rule == rule else None

    return find


def culprit_in(run: Inquiry) -> CallReview | None:
    if run.reason == Reason.ABORTED:  # an error of its last step is what ended the run
        for each in run.calls:
            if each.event.error and each.step is run.steps[-1]:
                return each
    if run.reason in STOPPED:
        return limits.holding_call(run)
    needed = needed_call(run) if run.reason in REPLIED else None
    if run.reason != Reason.ANSWERED:
        return needed
    # Needed or not, a fault is what keeps an unchecked answer from being a success.
    faults = [each for each in run.calls if each.event in run.state.progress.faults.values()]
    return needed if needed in faults else next(reversed(faults), None)


def _unclear_call(run: Inquiry) -> Finding | None:
    if (call := run.culprit) and call.trouble and call.trouble.suspects:
        if run.reason in LIMITS and any(each.tool == call.tool for each in run.worked) and limits.wandering(run):
            return None  # the tool does find things, so what found nothing was the model's own idea
        run.doubt(Finding(call.trouble.says, call.event), *call.trouble.suspects)
        return run.doubts[-1][0]
    return None


def _last_reply(run: Inquiry) -> Finding | None:
    return Finding("the model did not keep to the schema", run.state.progress.last_word.asked) if run.steps else None


def _what_filled_the_window(run: Inquiry) -> Finding:
    results = (each for step in run.steps for each in step.results.values())
    largest, progress = max(results, key=lambda each: each.result_tokens, default=None), run.state.progress
    return Finding("", progress.overflow or progress.reduction or largest or run.state.start)


FAILED, WRONG, MISSHAPEN = (Reason.MODEL_ERROR,), (Reason.CHECK_FAILED,), (Reason.INVALID_OUTPUT,)
TIMEOUT, STUCK, LIMITS = (Reason.TIMEOUT,), (Reason.STUCK,), (Reason.MAX_STEPS, Reason.TIMEOUT, Reason.BUDGET)
REPLIED, STOPPED = (Reason.ANSWERED, *WRONG, *MISSHAPEN), (*STUCK, *LIMITS, Reason.ABORTED)
ANY = REPLIED + STOPPED
MODEL, TOOL, HARNESS, SYSTEM = Blame.MODEL, Blame.TOOL, Blame.HARNESS, Blame.SYSTEM

# fmt: off
RULES = (
    Rule("did_not_fit", (Reason.CONTEXT_EXHAUSTED,), _what_filled_the_window, HARNESS),
    Rule("outage", FAILED, _request_failed("the provider could not be reached, or kept failing", *TRANSIENT), SYSTEM),
    Rule("no_balance", FAILED, _request_failed("the account's balance or quota is used up", "quota"), SYSTEM),
    Rule("bad_key", FAILED, _request_failed("the provider refused the key", "auth"), SYSTEM),
    Rule("no_such_model", FAILED, _request_failed("the model was not found at this address", "not_found"), SYSTEM),
    Rule("malformed_request", FAILED, _request_failed("our request was rejected", "bad_request", "dialect"), HARNESS),
    Rule("refused_file", FAILED,
         _request_failed("this model does not take the images or PDFs that it was given", "refused_file"), HARNESS),
    Rule("filtered", FAILED, _request_failed("the provider's content filter stopped it", "content_filter"), MODEL),
    Rule("output_limit", FAILED + REPLIED,
         _reply_ended("max_tokens of {:,} cut the reply off", *CAPPED, by_our_limit=True), HARNESS),
    Rule("unusable_reply", FAILED, _request_failed("the model gave no usable reply", *UNUSABLE), MODEL),
    Rule("cut_off", REPLIED, _reply_ended("the provider cut the reply off", *CAPPED, "content_filter"), MODEL),
    Rule("missing_deps", ANY, _crashed_without_deps, HARNESS),
    Rule("hook_changed_it", ANY, _hooked_call, HARNESS),
    Rule("outage_used_the_time", TIMEOUT, limits.outage, SYSTEM),
    Rule("slow_provider", TIMEOUT, limits.slow_provider, SYSTEM),
    Rule("deadline_too_short", TIMEOUT, partial(limits.slow_tool, is_expected=True), HARNESS),
    Rule("endless_job", STOPPED, limits.endless_job, TOOL),
    Rule("stopped_waiting", STOPPED, limits.waiting, HARNESS),
    Rule("cut_the_answer", WRONG, answers.cut_answer, HARNESS),
    Rule("cut_the_argument", ANY, answers.cut_argument, HARNESS),
    Rule("cut_the_choice", WRONG, partial(answers.wrong_choice, was_in_sight=False), HARNESS),
    Rule("missing_field", WRONG + STUCK, answers.missing_field, TOOL),
    Rule("ignored_result", WRONG, answers.ignored_result, MODEL),
    Rule("call_cut_off", ANY, _call("call_cut_off"), HARNESS),
    Rule("timeout_too_short", ANY, _call("timeout_too_short"), HARNESS),
    Rule("unrecovered_fault", (Reason.ANSWERED, *WRONG), _call("unrecovered_fault"), TOOL),
    Rule("failing_tool", STOPPED, _call("unrecovered_fault"), TOOL),
    Rule("reported_failure", WRONG + STOPPED, _call("reported_failure"), TOOL),
    Rule("wrong_choice", WRONG, partial(answers.wrong_choice, was_in_sight=True), MODEL),
    Rule("bad_result", WRONG + STOPPED, _call("bad_result"), TOOL),
    Rule("made_up_argument", ANY, _call("made_up_argument"), MODEL),
    Rule("wrong_argument", ANY, _call("wrong_argument"), MODEL),
    Rule("refused_request", ANY, _call("refused_request"), MODEL),
    Rule("bad_calls", WRONG + STOPPED, _call("bad_calls"), MODEL),
    Rule("slow_tool", TIMEOUT, limits.slow_tool, TOOL),
    Rule("needed_what_was_cut", STOPPED, limits.refetch, HARNESS),
    Rule("lacked_what_was_cut", WRONG, answers.lacked_cut, HARNESS),
    Rule("thin_evidence", (Reason.ANSWERED, *WRONG, *STOPPED), _unclear_call, Blame.UNKNOWN),
    Rule("cycle", STUCK, limits.cycle, MODEL),
    Rule("repetition", LIMITS, limits.repetition, MODEL),
    Rule("wandering", LIMITS, limits.wandering, MODEL),
    Rule("limit_cut_progress", LIMITS, limits.steady_progress, HARNESS),
    Rule("wrong_shape", MISSHAPEN, _last_reply, MODEL),
    Rule("wrong_answer", WRONG, answers.wrong_answer, MODEL),
    Rule("wrong_data", WRONG, answers.wrong_data, TOOL),
)
# fmt: on
