"""What a search within one run found, in words."""

from dataclasses import dataclass

from harness.analysis.occurrences import Moment, Occurrences, Place, Trail
from harness.display.events import count
from harness_telemetry.events import Checked, Compressed, Edited, HandedOff, LookedAgain, Started, Trimmed

MOST_PLACES = 25  # of one message


@dataclass(frozen=True)
class Stage:
    tone: str  # seen, gone or kept
    words: str
    moment: Moment | None = None  # the event that the words lead to


@dataclass(frozen=True)
class Hit:
    trail: Trail
    places: list[tuple[Place, list[Stage]]]
    total: int


def hit(found: Occurrences, trail: Trail) -> Hit:
    return Hit(trail, [(each, _stages(each)) for each in found.places(trail, MOST_PLACES)], found.total(trail))


def _stages(place: Place) -> list[Stage]:
    stages = [] if place.stays else [Stage("gone", "This reply did not join the context.")]
    was_ever_sent = any(stay.requests for stay in place.stays)
    for index, stay in enumerate(place.stays):
        if index:
            stages.append(Stage("kept", f"Came back{_when(stay.entered)}.", stay.entered))
        if stay.requests:
            first = stay.requests[0]
            stages.append(Stage("seen", f"Sent in {count(len(stay.requests), 'request')}, first{_when(first)}.", first))
        is_own = stay.entered.event.KIND == "chat"  # the model knows what it wrote itself
        if not stay.left:
            unsent = "" if stay.requests or is_own else ", and in no answered request since"
            stages.append(Stage("kept", f"Still in the context{unsent}."))
            continue
        is_unseen = not (was_ever_sent or is_own)
        how = f"{_taker(stay.left)}{_when(stay.left)}"
        words = (
            f"Removed by {how}, so this place never reached the model." if is_unseen else f"Left the context by {how}."
        )
        stages.append(Stage("gone", words, stay.left))
    return stages


def _when(moment: Moment) -> str:
    if moment.is_inherited:
        return " in an earlier run"
    return f" at step {moment.event.step}" if moment.event.step else " at the start"


def _taker(moment: Moment) -> str:
    match moment.event:
        case Trimmed(strategy="cap"):
            return "the cap"
        case Trimmed(strategy="mask"):
            return "a mask"
        case Trimmed(strategy=strategy):
            return f"a trim ({strategy})"
        case Compressed():
            return "a summary"
        case Edited():
            return "a fork's edit"
        case LookedAgain():
            return "a second look"
        case Checked():
            return "a guard"
        case HandedOff():
            return "a hand-off"
        case Started():
            return "a new start"
    return "a fallback"
