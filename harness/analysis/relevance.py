"""Whether a run needed the call or the field that is unusual in it. Many oddities are harmless."""

from harness.analysis.peers import Exchange, Peers, Record
from harness.analysis.shapes import key_of
from harness.analysis.unusual import Finding
from harness.blame.inquiry import Inquiry
from harness.blame.need import LIKELY, need_of
from harness.blame.terms import fields, follows_from, terms, values, words
from harness_telemetry.events import ToolCalled

MOST_RUNS = 20
MOST_CALLS = 20  # of one tool in one run
MOST_SUMS = 5  # values of an answer


def was_needed(finding: Finding, run: Inquiry, peers: Peers) -> bool | None:
    """None if nothing shows it either way."""
    event, keys = finding.event, set(map(key_of, finding.fields)) - {"*"}
    call = next((each for each in run.calls if each.event.span_id == event.span_id), None)
    if not (call and isinstance(event, ToolCalled)):
        return None
    good = [each for each in peers.of_the_task or peers.runs if any(e.event.tool == call.tool for e in each.exchanges)]
    good = good[:MOST_RUNS]
    if any(_draws_on(each, call.tool, keys) for each in good):
        return True
    if any(words(key) and words(key) <= words(run.task) for key in keys):
        return True
    tools = {each.tool for each in run.calls}
    came_back = any(each.tool == call.tool and each.event.step > event.step for each in run.calls)
    is_central = len(tools) == 1 or (need_of(run, call) >= LIKELY if call.trouble else bool(run.topic_of(call.spec)))
    if is_central and (not keys or run.lack or came_back):
        return True
    if any(_draws_on(each, tool, set()) for each in good for tool in tools):
        return None if run.lack or came_back else False  # good answers rest on something else
    return is_central or None


def _draws_on(good: Record, tool: str, keys: set[str]) -> bool:
    """Whether what the tool returned, under these keys if any, went into the answer or into a later call."""
    calls = [each for each in good.exchanges if each.event.tool == tool][:MOST_CALLS]
    if not calls:
        return False
    given = " ".join(_content(each, keys) for each in calls)
    later = " ".join(each.key[1] for each in good.exchanges if each.event.step > calls[0].event.step)
    known = terms(f"{good.task} {calls[0].key[1]}")
    if (terms(given) - known) & terms(f"{good.answer} {later}"):
        return True
    sources = [good.task, *(each.text for each in good.exchanges)]
    seen, own = set[str]().union(*map(values, sources)), values(given) - known
    worked_out, rest = sorted(values(good.answer) - seen)[:MOST_SUMS], seen - own
    return any(follows_from(each, seen) and not follows_from(each, rest) for each in worked_out)


def _content(call: Exchange, keys: set[str]) -> str:
    labelled = fields(call.text)
    if chosen := [value for key, value in labelled if key in keys]:
        return " ".join(chosen)
    if keys and not any(key_of(each) in keys for each in call.shape.fields):
        return ""
    return " ".join(value for _, value in labelled) if call.shape.kind == "json" else call.text
