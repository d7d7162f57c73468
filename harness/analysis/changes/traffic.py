"""Falls that one tag, user or variant accounts for, while the rest is as before. These count every run."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import get_args

from harness.analysis.changes.contrast import AS_BEFORE_SIGMAS, CLEAR_SIGMAS, SLACK, Contrast, Lead
from harness.analysis.changes.report import Kind, Suspect
from harness.statistics.onset import FEWEST, Count, evidence, sigmas
from harness_telemetry.journal.history import Rated

MOST_OF_FALL = 0.5
MOST_GROUPS = 3  # of each sort

_CHANGES: tuple[Kind, ...] = tuple(kind for kind in get_args(Kind) if kind != "traffic")
_SORTS: tuple[tuple[Kind, str, Callable[[Rated], str]], ...] = (
    ("traffic", "tag", lambda row: row.tags),
    ("traffic", "user", lambda row: row.user.replace("\n", " ")),
    ("variant", "variant", lambda row: row.variant),
)


def changed_traffic(contrast: Contrast, rows: Sequence[Rated], failed: Sequence[bool]) -> list[Lead]:
    # A forgotten run has lost its user and tags, so it is no part of "the rest".
    known = [not row.forgotten for row in rows]
    onset, rows, failed = sum(known[: contrast.onset]), list(compress(rows, known)), list(compress(failed, known))
    wholes = Count.of(failed[:onset]), Count.of(failed[onset:])
    leads: list[Lead] = []
    for kind, noun, read in _SORTS if min(each.runs for each in wholes) >= FEWEST else ():
        values = list(map(read, rows))
        before, after = _groups(values[:onset], failed[:onset]), _groups(values[onset:], failed[onset:])
        found: list[Lead] = []
        for name, now in after.items():
            if _accounts_for_fall(was := before.get(name, Count(0, 0)), now, wholes, len(after)):
                runs = sum(1 << index for index, run in enumerate(contrast.sample) if name in read(run.row).split("\n"))
                found += _lead(contrast, Suspect(kind, name, f"{noun} {name}"), runs, (was, now), wholes)
        leads += sorted(found, key=lambda lead: -lead.gain)[:MOST_GROUPS]
    return leads


def _groups(values: Sequence[str], failed: Sequence[bool]) -> dict[str, Count]:
    """A value holds names between line breaks."""
    runs: Counter[str] = Counter()
    failures: Counter[str] = Counter()
    of_value = Counter(compress(values, failed))
    for value, number in Counter(values).items():
        for name in dict.fromkeys(filter(None, value.split("\n"))):
            runs[name] += number
            failures[name] += of_value[value]
    return {name: Count(failures[name], number) for name, number in runs.items()}


def _accounts_for_fall(was: Count, now: Count, wholes: tuple[Count, Count], groups: int) -> bool:
    before, after = wholes
    rest_was, rest_now = before.without(was), after.without(now)
    excess = after.hits - before.share * after.runs
    if now.hits < MOST_OF_FALL * excess or rest_now.hits - rest_was.share * rest_now.runs > (1 - MOST_OF_FALL) * excess:
        return False
    if rest_now.runs < FEWEST:  # it has taken the place of all the others
        return was.runs < (1 - MOST_OF_FALL) * before.runs
    return sigmas(rest_was, rest_now) < AS_BEFORE_SIGMAS and evidence(rest_now, now) > 3 + math.log(groups)


def _lead(
    contrast: Contrast, group: Suspect, runs: int, own: tuple[Count, Count], wholes: tuple[Count, Count]
) -> Iterator[Lead]:
    (was, now), (before, after) = own, wholes
    rest_was, rest_now = before.without(was), after.without(now)
    shares = Count(was.runs, before.runs), Count(now.runs, after.runs)
    has_grown = sigmas(*shares) >= CLEAR_SIGMAS or not was.runs
    if has_grown and group.kind == "variant":
        return  # a change of setup, which has a diff
    if not was.runs:
        says = f"The {group.says} is new, with {shares[1].share:.0%} of the runs, and {now.share:.0%} of those failed."
    elif has_grown:
        says = (
            f"The {group.says} grew from {shares[0].share:.0%} to {shares[1].share:.0%} of the runs, "
            f"and {now.share:.0%} of those failed."
        )
    else:
        says = f"Failures of the {group.says} rose from {was.share:.0%} to {now.share:.0%}."
    is_alone = rest_now.runs < FEWEST
    rest = f"The rest is as before: {rest_now.share:.0%} failed, against {rest_was.share:.0%}."
    suspect = Suspect(group.kind, group.subject, f"{says} {'There is hardly any other traffic.' if is_alone else rest}")
    known = contrast.where(lambda run: not run.row.forgotten)
    gain, marked = max((contrast.gain(each, known), each) for each in (runs, runs & contrast.after))
    if has_grown:
        yield Lead(suspect, marked, known, gain, doubt=2, needs_proof=is_alone)
    else:  # that the same traffic fails more says where, but not why: any cause that fits as well goes first
        yield Lead(suspect, marked, known, gain, SLACK, symptom_of=_CHANGES, group=runs, needs_proof=True)
