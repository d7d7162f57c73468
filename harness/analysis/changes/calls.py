"""Changes in what calls did: a tool's results, its faults and its speed, and the provider's."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import median
from typing import Generic, TypeVar

from harness.analysis.changes.contrast import NEARLY_ALL, Contrast, Lead, beginning, by_trait, count, set_of, split
from harness.analysis.changes.report import Kind, Suspect
from harness.analysis.shapes import Shape, is_null, shape_of
from harness.blame.reading import failure_in
from harness_telemetry.events import Event, ModelCalled, ToolCalled
from harness_telemetry.redaction import sentence
from harness_telemetry.vocabulary import MODEL_MISTAKES, TOOL_FAULTS, TRANSIENT

E = TypeVar("E", bound=Event)

SLOWER = 3  # times the median before
NOTICEABLE_SECONDS = 0.02
MOST_FIELDS = 6

_OUTAGES = (*TRANSIENT, "auth", "quota", "not_found")  # nothing in a prompt brings these about
_REFUSALS = ("bad_request", "content_filter", "empty", "markup")
_SETUPS: tuple[Kind, ...] = ("instructions", "model", "variant", "tools", "traffic")
_ANYTHING: tuple[Kind, ...] = (*_SETUPS, "tool_result", "tool_faults")


@dataclass
class _Calls(Generic[E]):
    """The calls of one tool or of the model, by sampled run."""

    contrast: Contrast
    subject: str
    by_run: dict[int, list[E]]

    def leads(
        self,
        kind: Kind,
        test: Callable[[E], object],
        words: Callable[[list[E]], str],
        symptom_of: tuple[Kind, ...] = _ANYTHING,
        doubt: float = 0,
    ) -> Iterator[Lead]:
        """One lead, if calls that pass the test became commoner and go with the failures."""
        contrast, known = self.contrast, set_of(self.by_run)
        shown = {index: found for index, calls in self.by_run.items() if (found := next(filter(test, calls), None))}
        runs = set_of(shown)
        if not contrast.grew(runs, known):
            return
        first, _ = beginning(runs, known)
        since = contrast.all >> first << first
        # What was harmless before may do harm now, so the trait is also tried from where it became commoner.
        forms, unseen = {runs, runs & since}, 0
        # The few runs that never got as far as such a call would have met the change too.
        if count(runs, known & since).share >= NEARLY_ALL and count(known, since).share > 0.5:
            forms.add(since)
            unseen = since & ~known
        weighed = [gain for each in forms if (gain := contrast.weigh(each, contrast.all)) is not None]
        if weighed:
            was, now = split(runs, since, known)
            says = (
                f"{words([call for index, call in shown.items() if index >= first])} in {now.share:.0%} of the runs "
                f"that called it, against {was.share:.0%} before. {contrast.outcomes(runs & since, known)}"
            )
            seqs = {index: call.seq for index, call in shown.items()}
            suspect, begins = Suspect(kind, self.subject, says), contrast.sample[first].place
            yield Lead(suspect, runs | unseen, known, max(weighed), doubt, begins, symptom_of, seqs)

    def only(self, test: Callable[[E], object]) -> "_Calls[E]":
        kept = {index: some for index, calls in self.by_run.items() if (some := list(filter(test, calls)))}
        return _Calls(self.contrast, self.subject, kept)

    def slowness(self, kind: Kind, who: str, symptom_of: tuple[Kind, ...]) -> Iterator[Lead]:
        after = self.contrast.after
        if before := [call.seconds for index, calls in self.by_run.items() if not after >> index & 1 for call in calls]:
            usual = median(before)
            limit = max(SLOWER * usual, usual + NOTICEABLE_SECONDS)

            def words(calls: list[E]) -> str:
                return f"{who} slowed from about {usual:.2g} s to {median(each.seconds for each in calls):.2g} s a call"

            yield from self.leads(kind, lambda call: call.seconds > limit, words, symptom_of, doubt=1)


def changed_calls(contrast: Contrast) -> list[Lead]:
    tools: dict[str, dict[int, list[ToolCalled]]] = defaultdict(lambda: defaultdict(list))
    for index, run in enumerate(contrast.sample):
        for call in run.calls:
            if call.status not in (*MODEL_MISTAKES, "skipped"):  # those never reached the tool
                tools[call.tool][index].append(call)
    leads = list(_of_provider(contrast))
    for name, by_run in tools.items():
        calls = _Calls(contrast, name, by_run)
        leads += [*_of_faults(calls), *_of_results(calls.only(lambda call: call.messages and call.status == "ok"))]
    return leads


def _of_provider(contrast: Contrast) -> Iterator[Lead]:
    by_run = {index: run.chats for index, run in enumerate(contrast.sample) if run.chats}
    if not by_run:
        return
    name = _commonest([chats[0].model for chats in by_run.values()][-50:])
    every = _Calls(contrast, name, by_run)
    last = _Calls(contrast, name, {index: chats[-1:] for index, chats in by_run.items()})  # no retry helped

    def words(chats: list[ModelCalled]) -> str:
        how = _commonest(
            [f"{each.status}, HTTP {each.http_status}" if each.http_status else each.status for each in chats]
        )
        return f"The provider of {name} failed ({how})"

    for calls in (last, every):
        yield from calls.leads("provider", lambda chat: chat.status in _OUTAGES, words, ("model", "traffic"))
        yield from calls.leads("provider", lambda chat: chat.status in _REFUSALS, words)
    yield from every.slowness("provider", f"The provider of {name}", _SETUPS)


def _of_faults(calls: _Calls[ToolCalled]) -> Iterator[Lead]:
    who = f"The tool {calls.subject}"

    def failed(found: list[ToolCalled]) -> str:
        return f"{who} failed ({_commonest([each.error or each.status for each in found])})"

    def refused(found: list[ToolCalled]) -> str:
        return f"{who} refused a call{_quote(found)}"

    yield from calls.leads("tool_faults", lambda call: call.status in TOOL_FAULTS, failed)
    yield from calls.leads("tool_faults", lambda call: call.status == "refused", refused)
    yield from calls.slowness("tool_faults", who, _ANYTHING)


def _of_results(calls: _Calls[ToolCalled]) -> Iterator[Lead]:
    who, shape, failure = f"The tool {calls.subject}", cache(shape_of), cache(failure_in)

    def is_empty(call: ToolCalled) -> bool:
        return shape(_text(call)).kind == "empty"

    yield from calls.leads(
        "tool_result",
        lambda call: failure(_text(call)),
        lambda found: f"{who} reported an error in its result{_quote(found)}",
    )
    yield from calls.leads("tool_result", is_empty, lambda _: f"{who} returned an empty result")
    others = calls.only(lambda call: not (is_empty(call) or failure(_text(call))))
    yield from _of_shapes(others, lambda call: shape(_text(call)))


def _of_shapes(calls: _Calls[ToolCalled], shape: Callable[[ToolCalled], Shape]) -> Iterator[Lead]:
    contrast, known, who = calls.contrast, set_of(calls.by_run), f"The tool {calls.subject}"
    fields = {index: [shape(call).fields for call in each] for index, each in calls.by_run.items()}
    always = by_trait({index: frozenset.intersection(*each) for index, each in fields.items()})
    ever = by_trait({index: frozenset.union(*each) for index, each in fields.items()})
    lost = {name: known & ~runs for name, runs in always.items() if contrast.grew(known & ~runs, known)}
    new = {name: runs for name, runs in ever.items() if contrast.grew(runs, known)}

    def likeliest(among: dict[str, int]) -> list[tuple[int, str]]:
        distinct = {runs: name for name, runs in sorted(among.items())}
        return sorted(distinct.items(), key=lambda each: -contrast.gain(each[0], contrast.all))[:MOST_FIELDS]

    def of_field(name: str, is_there: bool, words: str, doubt: float) -> Iterator[Lead]:
        def says(found: list[ToolCalled]) -> str:
            nulls = 0 if is_there else sum(is_null(name, _text(call)) for call in found)
            how = "with null for" if nulls == len(found) else "with null or nothing for" if nulls else "without"
            return f"{who} returned a result {'with' if is_there else how} {words}"

        return calls.leads("tool_result", lambda call: (name in shape(call).fields) == is_there, says, doubt=doubt)

    def of_kind(kind: str, noun: str) -> Iterator[Lead]:
        says = f"{who} returned {noun}"
        return calls.leads(
            "tool_result", lambda call: shape(call).kind == kind, lambda found: says + _quote(found), doubt=0.1
        )

    for kind, noun in (("json", "JSON"), ("text", "plain text"), ("html", "a web page")):
        yield from of_kind(kind, noun)
    for runs, name in likeliest(lost):
        instead = f", but with {come}," if (come := _named(new, runs)) else ""
        yield from of_field(name, False, f"{_named(lost, runs)}{instead}", doubt=0.2)
    for runs, name in likeliest(new):
        yield from of_field(name, True, f"the new field {_named(new, runs)}", doubt=1)


def _named(fields: dict[str, int], runs: int) -> str:
    """The fields that changed in much the same runs."""
    names = sorted(name for name, each in fields.items() if count(each & runs, each | runs).share > 0.9)
    return ", ".join(f"`{name}`" for name in names[:MOST_FIELDS]) + (" and more" if names[MOST_FIELDS:] else "")


def _text(call: ToolCalled) -> str:
    return call.messages[0].text


def _quote(calls: list[ToolCalled]) -> str:
    texts = [_text(call) for call in calls if call.messages]
    return f' ("{sentence(_commonest(texts), 100)}")' if texts else ""


def _commonest(values: Sequence[str]) -> str:
    return Counter(values).most_common(1)[0][0]
