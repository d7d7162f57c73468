"""Where some words occur in a run: when each place entered the context, and what took it out."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from harness.analysis.stored_run import StoredRun
from harness.errors import UsageError
from harness.state import State
from harness.state.transcript import DIGESTS
from harness_telemetry.events import Checked, Event, FellBack, HandedOff, ModelCalled, Started
from harness_telemetry.messages import Message

LONGEST_QUERY = 200  # characters
MOST_WEIGHED = 300  # places of one message, among which those of a shortened form are sought
REACH = 80  # characters on each side of a place
INSTRUCTIONS = 0  # no message has this id

# The harness's own words in a shortened result. A figure in them is not the result's.
_NOTICE = re.compile(
    r"\[Truncated: [^\]]{0,300}\]|\[Old result removed\. It began: |\. If you need it, [^\]]{0,99}\]"
    r'|\[…\](?: |": ")[\d,]+ more'
)


@dataclass(frozen=True)
class Moment:
    event: Event
    position: int  # among the inherited events and the run's own
    is_inherited: bool


@dataclass(frozen=True)
class Stay:
    """A stretch for which a place was in the context."""

    entered: Moment
    left: Moment | None
    requests: list[Moment]  # those that held it, and were answered


@dataclass(frozen=True)
class Place:
    offset: int
    before: str
    words: str
    after: str
    stays: list[Stay]  # more than one if it was recalled, and none if its message never joined the context


@dataclass
class Trail:
    """A message that holds the words, and each form that it had in the context. None is no form at all."""

    message: Message
    text: str
    origin: Moment
    forms: list[tuple[Moment, str | None]] = field(default_factory=list)


class Occurrences:
    def __init__(self, stored: StoredRun, query: str) -> None:
        if len(query) > LONGEST_QUERY:
            raise UsageError(f"A search can be at most {LONGEST_QUERY} characters long.")
        self.trails: list[Trail] = []
        self.was_hooked = False  # then a request may have differed from the context
        self._pattern = re.compile(r"\s+".join(map(re.escape, query.split())), re.IGNORECASE)
        self._requests: list[Moment] = []
        self._latest: dict[tuple[int, bool], Trail] = {}  # a summary takes the id of a message that it stands for
        for position, (event, after) in enumerate(stored.folding()):
            self._follow(Moment(event, position, position < len(stored.inherited)), after)

    def total(self, trail: Trail) -> int:
        return sum(1 for _ in self._pattern.finditer(trail.text))

    def places(self, trail: Trail, most: int) -> list[Place]:
        text = trail.text
        matches = list(islice(self._pattern.finditer(text), MOST_WEIGHED))
        forms = [(moment, self._kept(matches, text, form)) for moment, form in trail.forms]
        return [
            Place(
                each.start(),
                "…" * (each.start() > REACH) + text[max(each.start() - REACH, 0) : each.start()],
                each[0],
                text[each.end() : each.end() + REACH] + "…" * (each.end() + REACH < len(text)),
                self._stays((moment, index in kept) for moment, kept in forms),
            )
            for index, each in enumerate(matches[:most])
        ]

    def _follow(self, moment: Moment, state: State) -> None:
        event, transcript = moment.event, state.transcript
        if isinstance(event, ModelCalled):
            self.was_hooked |= event.hooked
            if event.status == "ok" and not event.standalone:
                self._requests.append(moment)
            is_kept_elsewhere = event.purpose == "summarize" or (event.purpose == "reflect" and event.status == "ok")
            if event.reply and not is_kept_elsewhere and self._pattern.search(text := _text(event.reply)):
                self.trails.append(Trail(event.reply, text, moment))
        arriving = {each.id for each in event.messages}
        shortened, restored = set(getattr(event, "shortened", ())), set(getattr(event, "restored", ()))
        touched = {*arriving, *restored, *getattr(event, "dropped", ())}
        if isinstance(event, Started | HandedOff) or (isinstance(event, Checked) and event.source == "guard"):
            self._show(INSTRUCTIONS, transcript.system, moment, False)
            touched |= {*transcript.context, *(number for number, _ in self._latest)} - {INSTRUCTIONS}
        for number in sorted(touched):
            is_form = number in shortened or number in restored or number not in arriving
            self._show(number, transcript.context.get(number), moment, is_form)

    def _show(self, number: int, shown: Message | None, moment: Moment, is_form: bool) -> None:
        """`is_form` says that it is another form of the message that had this id, and not a new one."""
        text = _text(shown) if shown else None
        for is_digest in (False, True):
            key, form = (number, is_digest), text if shown and (shown.kind in DIGESTS) == is_digest else None
            trail = self._latest.get(key)
            if trail and form == trail.forms[-1][1]:
                continue
            if trail and (is_form or form is None):
                trail.forms.append((moment, form))
                continue
            if trail and self._latest.pop(key).forms[-1][1] is not None:
                trail.forms.append((moment, None))
                if isinstance(moment.event, FellBack):  # it only adds advice to the result, so nothing has left
                    self.trails.remove(trail)
            if shown and form and shown.kind not in ("capped", "masked") and self._pattern.search(form):
                self._latest[key] = Trail(shown, form, moment, [(moment, form)])
                self.trails.append(self._latest[key])

    def _kept(self, matches: list[re.Match[str]], whole: str, form: str | None) -> set[int]:
        """Which places a form still shows. A cut records only its text, so each is known by what surrounds it."""
        if form is None or form == whole:
            return set(range(len(matches))) if form else set()
        own = _NOTICE.sub(lambda found: found[0] if found[0] in whole else "\0", form)
        left, kept = dict(enumerate(map(_surroundings, matches))), set()
        for before, after in map(_surroundings, islice(self._pattern.finditer(own), len(matches))):
            best, likeness = 0, -1
            for index, (its_before, its_after) in left.items():
                if (score := _in_common(before, its_before) + _in_common(after, its_after)) > likeness:
                    best, likeness = index, score
                if likeness == len(before) + len(after):
                    break
            kept.add(best)
            del left[best]
        return kept

    def _stays(self, changes: Iterable[tuple[Moment, bool]]) -> list[Stay]:
        stays, entered = [], None
        for moment, is_shown in changes:
            if entered and not is_shown:
                stays.append(self._stay(entered, moment))
            entered = (entered or moment) if is_shown else None
        return stays + ([self._stay(entered, None)] if entered else [])

    def _stay(self, entered: Moment, left: Moment | None) -> Stay:
        def first_after(moment: Moment) -> int:
            return bisect_left(self._requests, moment.position + 1, key=lambda each: each.position)

        return Stay(entered, left, self._requests[first_after(entered) : first_after(left) if left else None])


def _text(message: Message) -> str:
    return "\n".join(filter(None, (message.text, *(f"→ {each.name} {each.arguments}" for each in message.calls))))


def _surroundings(match: re.Match[str]) -> tuple[str, str]:
    """Outwards from the place, and without white space, which a cut of JSON changes."""
    before = match.string[max(match.start() - REACH, 0) : match.start()]
    return "".join(before.split())[::-1], "".join(match.string[match.end() : match.end() + REACH].split())


def _in_common(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (mine, theirs) in pairs if mine != theirs), min(len(one), len(other)))
