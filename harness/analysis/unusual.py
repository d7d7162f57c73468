"""What sets a bad run apart from good ones. Its words quote other runs, so they are shown and never recorded."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import median

from harness.analysis.peers import Exchange, Peers, Record
from harness.analysis.shapes import is_null
from harness.state.progress import canonical
from harness_telemetry.events import Event, ModelCalled, Reduction, ToolCalled
from harness_telemetry.redaction import sentence
from harness_telemetry.vocabulary import CAPPED, TOOL_FAULTS, Blame, Reason

USUALLY = 0.95
FEWEST_RUNS = 3  # to say what is usual for a tool, whatever its arguments
FAR_SLOWER = 5  # times
QUOTE_CHARACTERS = 80
NAMED_FIELDS = 3


@dataclass(frozen=True)
class Finding:
    kind: str  # shape, value, slow, tight, path or instructions
    event: Event
    says: str
    blame: Blame = Blame.UNKNOWN  # whom it points to
    overrules: tuple[Blame, ...] = ()  # the rules' verdicts that it outweighs
    fields: tuple[str, ...] = ()  # those that are missing, if the rest of the result is there


def findings_of(run: Record, peers: Peers) -> list[Finding]:
    """In the order of the run, and one of a kind for each tool."""
    found: dict[tuple[str, str], Finding] = {}
    for each in run.exchanges:
        for finding in (_of_result(each, run, peers), _of_time(each, run, peers)):
            place = finding and (finding.kind, each.event.tool)
            if finding and place and (place not in found or found[place].blame == Blame.UNKNOWN != finding.blame):
                found[place] = finding
    others = (*_other_instructions(run, peers), *_slow_provider(run, peers), *_other_path(run, peers))
    return sorted([*found.values(), *others], key=lambda each: each.event.seq)


def differs(exchange: Exchange, peers: Peers) -> bool:
    """Whether good runs made this very call, and none got this result."""
    same = peers.by_call.get(exchange.key, [])
    return bool(same) and all(each.text != exchange.text for each in same)


def _of_result(here: Exchange, run: Record, peers: Peers) -> Finding | None:
    event, same = here.event, peers.by_call.get(here.key, [])
    if event.status not in ("ok", "refused", "error", "invalid_result") or (same and not differs(here, peers)):
        return None
    if _was_made_good(here, run, peers):
        return None
    if event.status == "ok" and (finding := _of_shape(here, same, peers.by_tool.get(event.tool, []))):
        return finding
    # What another user got, or what varies from run to run anyway, says nothing about this result.
    same = [each for each in same if each.run.user_id in ("", run.row.user_id)] or same
    is_personal = _runs(same) < 2 and any(each.run.user_id not in ("", run.row.user_id) for each in same)
    if same and event.status != "ok" and all(each.event.status == "ok" for each in same):
        says = f"In {_others(same)} the same call to {event.tool} worked; here it gave {_quote(here.text)}."
        is_sure = event.status in TOOL_FAULTS
        return Finding("shape" if is_sure else "value", event, says, Blame.TOOL, (Blame.MODEL,) if is_sure else ())
    if len({each.text for each in same}) != 1 or is_personal:
        return None
    then, now = _where_they_part(same[0].text, here.text)
    says = f"In {_others(same)} the same call to {event.tool} returned {then}; here it returned {now}."
    return Finding("value", event, says, Blame.TOOL)


def _was_made_good(here: Exchange, run: Record, peers: Peers) -> bool:
    """Whether the model made the call again, and got what good runs got."""
    usual = {each.text for each in peers.by_call.get(here.key, [])}
    return any(
        each.key == here.key and each.event.seq > here.event.seq and each.text in usual for each in run.exchanges
    )


def _of_shape(here: Exchange, same: list[Exchange], of_the_tool: list[Exchange]) -> Finding | None:
    """A wrong request also gets an odd result. So the tool is named only for a known request, or a renamed field."""
    same = [each for each in same if each.event.status == "ok"]
    usual = same if same and _runs(same) >= min(FEWEST_RUNS, _runs(of_the_tool)) else of_the_tool
    if not same and _runs(usual) < FEWEST_RUNS:
        return None
    tool, shape, least = here.event.tool, here.shape, USUALLY * len(usual)
    seen = Counter(name for each in usual for name in each.shape.fields)
    missing = sorted(name for name, times in seen.items() if times >= least and name not in shape.fields)
    new, kept = sorted(shape.fields - seen.keys()), shape.fields & seen.keys()
    is_sound = bool(same)
    if shape.kind == "empty":
        having = [each for each in usual if each.shape.kind != "empty"]
        says = f"In {_others(having)} {tool} returned something; here its result is empty."
    elif missing:
        having = [each for each in usual if missing[0] in each.shape.fields]
        how = "null" if all(is_null(each, here.text) for each in missing) else "missing"
        says = f"In {_others(having)} {tool} returned {_names(missing)}; here {_are(missing)} {how}"
        says += f", and {_names(new)} {'is' if len(new) == 1 else 'are'} new." if new else "."
        is_sound |= bool(new) and len(kept) >= len(missing)
    else:
        having = [each for each in usual if each.shape.kind not in (shape.kind, "empty")]
        says = f"In {_others(having)} {tool} never returned {shape.kind}, as it did here."
    if len(having) < least:
        return None
    finding = Finding("shape", here.event, says, fields=tuple(missing) if kept or new else ())
    return replace(finding, blame=Blame.TOOL, overrules=(Blame.MODEL,)) if is_sound else finding


def _of_time(here: Exchange, run: Record, peers: Peers) -> Finding | None:
    event = here.event
    is_late = event.status == "timeout" or (run.row.reason == Reason.TIMEOUT and _took_long(run, [event]))
    usual = peers.by_call.get(here.key) or peers.by_tool.get(event.tool)
    if not (is_late and usual) or (_was_made_good(here, run, peers) and event.status == "timeout"):
        return None
    then = median(each.event.seconds / each.event.attempts for each in usual)
    waits = sum(getattr(each, "wait_seconds", 0) for each in run.events if each.parent_id == event.span_id)
    now = event.timeout_seconds or max(event.seconds - waits, 0) / event.attempts
    says = f"In {_others(usual)} {event.tool} took about {then:.2g} s; here it "
    if event.status == "timeout" and then > now * 0.8:
        return Finding("tight", event, f"{says}was given {now:.2g} s.", Blame.HARNESS, (Blame.TOOL, Blame.MODEL))
    if now > FAR_SLOWER * then:
        says += f"{'took' if event.status == 'ok' else 'had not finished after'} {now:.2g} s."
        return Finding("slow", event, says, Blame.TOOL, (Blame.HARNESS,))
    return None


def _other_instructions(run: Record, peers: Peers) -> Iterator[Finding]:
    """Only where good runs mostly shared theirs: text that differs for each user says nothing."""
    start = run.start
    usual = Counter(each.start.instructions for each in peers.runs)
    is_shared = max(usual.values(), default=0) >= max(FEWEST_RUNS, len(peers.runs) / 2)
    if is_shared and start.instructions not in usual and not (start.instructed_by or start.own_instructions):
        says = (
            f"None of {len(peers.runs):,} good runs had these instructions. `harness fork --instructions` tries others."
        )
        yield Finding("instructions", start, says)


def _slow_provider(run: Record, peers: Peers) -> Iterator[Finding]:
    usual = [each for peer in peers.runs for each in peer.replies if each.model == run.start.model]
    if run.row.reason == Reason.TIMEOUT and usual and run.chats:
        then, longest = median(each.seconds for each in usual), max(each.output_tokens for each in usual)
        slow = [each for each in run.chats if each.seconds > FAR_SLOWER * then and each.output_tokens <= 2 * longest]
        if _took_long(run, slow):
            now = median(each.seconds for each in slow)
            says = f"In other runs a reply of the model took about {then:.2g} s; here it took {now:.2g} s."
            yield Finding("slow", slow[0], says, Blame.SYSTEM, (Blame.HARNESS,))


def _took_long(run: Record, events: list[ToolCalled] | list[ModelCalled]) -> bool:
    """Whether these, with the other calls of the same tool, took over half of the deadline."""
    tools = {each.tool for each in events if isinstance(each, ToolCalled)}
    spent = [each.event for each in run.exchanges if each.event.tool in tools] or events
    return sum(each.seconds for each in spent) > ((run.start.policy or {}).get("deadline_seconds") or 0) / 2


def _other_path(run: Record, peers: Peers) -> Iterator[Finding]:
    """The first step at which the model, having been shown what it was in good runs of the task, did as in none."""
    start, moves = run.start, _moves(run)
    alike = [
        (peer, _moves(peer))
        for peer in peers.of_the_task
        if (peer.start.instructions, peer.start.tools) == (start.instructions, start.tools)
    ]
    first_cut = min((each.step for each in run.events if isinstance(each, Reduction)), default=len(moves) + 1)
    for step, (asked, (calls, results)) in enumerate(zip(run.replies[: first_cut - 1], moves, strict=False), 1):
        alike = [(peer, theirs) for peer, theirs in alike if len(theirs) >= step]
        if not alike or asked.finish_reason in CAPPED:
            return
        if not calls or all(theirs[step - 1][0] != calls for _, theirs in alike):
            good = alike[0][0].replies[step - 1]
            if good.messages[0].calls or calls or good.messages[0].text != asked.messages[0].text:
                count = f"{len(alike):,} other run{'s' * (len(alike) > 1)}"
                says = f"In {count} of this task the model had the same results at step {step}, and {_did(good)}"
                yield Finding("path", asked, f"{says}; here it {_did(asked)}.", Blame.MODEL)
            return
        alike = [(peer, theirs) for peer, theirs in alike if theirs[step - 1] == (calls, results)]


def _moves(run: Record) -> list[tuple[list[tuple[str, str]], list[str]]]:
    """Each step's calls and results."""
    results: dict[int, list[str]] = {}
    for event in run.events:
        if isinstance(event, ToolCalled):
            results.setdefault(event.step, []).append(event.messages[0].text)
    return [
        (sorted(map(canonical, each.messages[0].calls)), sorted(results.get(each.step, []))) for each in run.replies
    ]


def _did(asked: ModelCalled) -> str:
    reply = asked.messages[0]
    calls = ", ".join(f"{each.name} {each.arguments}" for each in reply.calls)
    return f"called {sentence(calls, QUOTE_CHARACTERS)}" if calls else f"answered {_quote(reply.text)}"


def _where_they_part(one: str, other: str) -> tuple[str, str]:
    alike = next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
    start = alike - QUOTE_CHARACTERS // 4 if alike > QUOTE_CHARACTERS * 3 // 4 else 0
    return _quote("…" * bool(start) + one[start:]), _quote("…" * bool(start) + other[start:])


def _runs(exchanges: list[Exchange]) -> int:
    return len({each.run.run_id for each in exchanges})


def _others(exchanges: list[Exchange]) -> str:
    return f"{_runs(exchanges):,} other run{'s' * (_runs(exchanges) != 1)}"


def _names(fields: list[str]) -> str:
    more = f" and {len(fields) - NAMED_FIELDS} more" if len(fields) > NAMED_FIELDS else ""
    return ", ".join(f"`{each}`" for each in fields[:NAMED_FIELDS]) + more


def _are(fields: list[str]) -> str:
    return "it is" if len(fields) == 1 else "they are"


def _quote(text: str) -> str:
    return f'"{sentence(text, QUOTE_CHARACTERS)}"'
