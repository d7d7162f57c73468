"""Which pieces of a long result matter: those that match the task, and those that are unlike the rest."""

import re
from collections import Counter
from collections.abc import Sequence

FEWEST_PIECES = 6  # among fewer, nothing can be called unusual
USUAL = 0.85  # the share of the pieces that have a usual term
STANDOUTS = 0.2  # if more of them than this stand out in some way, none does

_TERM = re.compile(r"[\u3400-\u9fff]|[^\W\d_]+|\d+")
_FILLER = frozenset(
    "the and for are was were with that this from what which who how not you your has have had can will all any its "  # noqa: SIM905
    "then them they please give tell find does did much many when where there about get list look read".split()
)


def standouts(pieces: Sequence[str], task: str) -> list[int]:
    """Their places, the most telling first."""
    counts: Counter[str] = Counter()
    for piece in pieces:
        counts.update(_terms(piece))
    few = max(STANDOUTS * len(pieces), 1)
    asked = {each for each in _terms(task[:4000]) - _FILLER if 0 < counts[each] <= few and _is_telling(each)}
    usual = {term for term, count in counts.items() if count >= USUAL * len(pieces)}
    rare = {term for term, count in counts.items() if count <= max(len(pieces) / 40, 1) and not term.isdigit()}
    matching: dict[int, float] = {}
    lacking: dict[int, float] = {}
    novel: dict[int, float] = {}
    for place, terms in enumerate(map(_terms, pieces)):
        if shared := terms & asked:
            matching[place] = sum(1 / counts[each] for each in sorted(shared))
        if terms and (lacked := usual - terms):
            lacking[place] = sum(1 / (len(pieces) - counts[each]) for each in sorted(lacked))
        if new := terms & rare:
            novel[place] = min(len(new), 3) / 3
    scores = Counter({place: 1 + 4 * score for place, score in matching.items()})
    for unusual in (lacking, novel) if len(pieces) >= FEWEST_PIECES else ():
        if len(unusual) <= few or (unusual is lacking and usual):
            scores.update({place: min(score, 2) for place, score in unusual.items()})
    return [place for place, _ in scores.most_common()]


def words_of(text: str) -> set[str]:
    """Those that say what it is about."""
    return {each for each in _terms(text) - _FILLER if _is_telling(each) and not each.isdigit()}


def _terms(text: str) -> set[str]:
    return {each.removesuffix("s") if len(each) > 4 else each for each in _TERM.findall(text.lower())}


def _is_telling(term: str) -> bool:
    return len(term) > 2 or not term.isascii() or (term.isdigit() and len(term) > 1)
