"""Changes to what runs were given: instructions, model, variant and tools. A run's fingerprint is not relied on."""

import difflib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import count, islice, pairwise
from typing import Any

import msgspec

from harness.analysis.changes.contrast import Contrast, Lead, beginning, by_trait, is_switch, members, set_of
from harness.analysis.changes.report import Suspect
from harness.analysis.changes.sample import Sampled
from harness.variant import INSTRUCTIONS_DIGEST, PARTS
from harness_telemetry.redaction import sentence

Setup = dict[str, str]  # each part's name and value
Describe = Callable[[Setup, Setup], Suspect]

MOST_DIFF_LINES = 60
MOST_CANDIDATES = 20
NEIGHBOURS = 60

_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|\n")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?")
_TIME = re.compile(r"\b\d\d?:\d\d(?::\d\d(?:\.\d+)?)?")
_ID = re.compile(r"(?<![\w-])(?=[\w-]{0,60}\d)[\w-]+")


def changed_setups(contrast: Contrast) -> tuple[list[Lead], list[str]]:
    """The changes that go with the failures, and words for those that do not."""
    leads, ruled_out = [], []
    for read, describe in _ASPECTS:
        setups = {index: setup for index, run in enumerate(contrast.sample) if (setup := read(run)) is not None}
        setups = _without_noise(setups) if read is _instructions else setups
        known = set_of(setups)
        changes = _changes(contrast, setups, read is _instructions)
        fitting = [
            (gain, runs)
            for runs in changes
            if (gain := contrast.weigh(runs, known)) is not None and contrast.rest_is_as_before(runs, known)
        ]
        if fitting:
            gain, runs = max(fitting)
            old, new = _neighbours(setups, runs)
            found = describe(old, new)
            says = f"{found.says} {contrast.outcomes(runs, known)}"
            lead = Lead(Suspect(found.kind, found.subject, says, found.diff), runs, known, gain)
            # A variant that only got a new name, or a new name in a reply, follows from any other change.
            lead.doubt = 0.5 * (_differing(old, new) in (["name"], ["answering"]))
            if read is _variant and set(_differing(old, new)) <= set(PARTS):
                lead.doubt = 0.5  # the lead about that part has the edit itself
            lead.begins = contrast.begins(runs, known)
            leads.append(lead)
        elif changes:
            ruled_out.append(f"{describe(*_neighbours(setups, changes[0])).says} {_alibi(contrast, changes[0], known)}")
    return leads, ruled_out


def differences(old: Sampled, new: Sampled) -> list[Suspect]:
    """Between the setups of two runs. Who answered is no part of a setup."""
    pairs = [(describe, read(old), read(new)) for read, describe in _ASPECTS if read is not _answerer]
    return [describe(was, now) for describe, was, now in pairs if was is not None and now is not None and was != now]


def _changes(contrast: Contrast, setups: dict[int, Setup], is_prose: bool) -> list[int]:
    """Sets of runs that gained or lost some part of their setup, and are commoner after the onset."""
    known = set_of(setups)
    parts = by_trait({index: setup.items() for index, setup in setups.items()})
    sets = {*parts.values(), *by_trait({index: setup.keys() for index, setup in setups.items()}).values()}
    if is_prose:
        sets = _by_phrase(parts, known) or sets
    grown = [runs for runs in sets | {known & ~runs for runs in sets} if contrast.grew(runs, known)]
    grown.sort(key=lambda runs: (-contrast.gain(runs, known), runs))
    if is_prose:
        audiences = _audiences(contrast)
        grown = list(islice((runs for runs in grown if not _is_personal(runs, known, audiences)), MOST_CANDIDATES))
    return grown[:MOST_CANDIDATES]


def _by_phrase(texts: dict[tuple[str, str], int], known: int) -> set[int]:
    """By pairs of words, so that an edit shows even in a text that is different for each user."""
    sentences: dict[str, int] = defaultdict(int)
    for (_, text), runs in texts.items():
        for each in _SENTENCE_END.split(text):
            sentences[each] |= runs
    phrases: dict[tuple[str, str], int] = defaultdict(int)
    for each, runs in sentences.items():
        if runs != known:
            for pair in pairwise(["", *each.split(), ""]):
                phrases[pair] |= runs
    return set(phrases.values())


def _audiences(contrast: Contrast) -> list[list[int]]:
    """The runs of each user, and those of each set of tags."""
    rows = dict(enumerate(run.row for run in contrast.sample))
    users = by_trait({index: [row.user] for index, row in rows.items()})
    return [list(users.values()), list(by_trait({index: [row.tags] for index, row in rows.items()}).values())]


def _is_personal(runs: int, known: int, audiences: list[list[int]]) -> bool:
    """Whether the text only depends on whom a run is for: some still get the old one, and nobody has had both."""
    is_split = all(any(group & runs and group & known & ~runs for group in groups) for groups in audiences)
    return not (is_split or is_switch(runs, known))


def _neighbours(setups: dict[int, Setup], runs: int) -> tuple[Setup, Setup]:
    """The most alike of the setups on either side of a change, so that their diff shows little else."""
    known = set_of(setups)
    first, _ = beginning(runs, known)
    having, lacking = (
        sorted(members(each), key=lambda index: abs(index - first))[:NEIGHBOURS] for each in (runs, known & ~runs)
    )
    words = {index: set(" ".join(setups[index].values()).split()) for index in (*having, *lacking)}
    new = having[0]
    return setups[min(lacking, key=lambda index: len(words[index] ^ words[new]))], setups[new]


def _alibi(contrast: Contrast, runs: int, known: int) -> str:
    if not contrast.rest_is_as_before(runs, known):
        return "Runs without that change fell too."
    if not (is_switch(runs, known) and (lag := contrast.onset - contrast.begins(runs, known))):
        return "That does not go with the failures."
    return f"That was about {abs(lag):,} runs {'before' if lag > 0 else 'after'} the fall began."


def _instructions(run: Sampled) -> Setup | None:
    if not (run.start and run.has_content):
        return None
    version = run.start.instructed_by  # what such a function writes differs from user to user
    text = f"(written for each run by a function, version {version})" if version else run.start.instructions
    return {"text": _DATE.sub("<time>", "\n".join([text, *run.start.constraints]))}


def _without_noise(setups: dict[int, Setup]) -> dict[int, Setup]:
    """Masks a clock, and an id that only one run has. A time with just an old and a new value was edited."""
    texts = Counter(each["text"] for each in setups.values())
    times: dict[int, set[str]] = defaultdict(set)  # the values of the texts' first time, of their second, and so on
    for text in texts:
        for place, time in enumerate(_TIME.findall(text)):
            times[place].add(time)
    ids = Counter(each for text, runs in texts.items() for each in [*set(_ID.findall(text))] * min(runs, 2))

    def masked(text: str) -> str:
        places = count()
        text = _TIME.sub(lambda found: "<time>" if len(times[next(places)]) > 2 else found[0], text)
        return _ID.sub(lambda found: "<id>" if ids[found[0]] == 1 else found[0], text)

    plain = {text: masked(text) for text in texts}
    return {index: {"text": plain[each["text"]]} for index, each in setups.items()}


def _describe_instructions(old: Setup, new: Setup) -> Suspect:
    diff = _diff(_SENTENCE_END.split(old["text"]), _SENTENCE_END.split(new["text"]))
    added, removed = ([line[1:] for line in diff.splitlines() if line[:1] == sign and line[1:]] for sign in "+-")
    edits = [
        f'{verb} "{sentence(" ".join(lines), 120).rstrip(".")}"'
        for verb, lines in (("lost", removed), ("gained", added))
        if lines
    ]
    return Suspect(
        "instructions", None, f"The instructions changed: they {' and '.join(edits) or 'were respaced'}.", diff
    )


def _model(run: Sampled) -> Setup | None:
    if not (run.start and run.chats):
        return None
    asked = run.chats[0]
    setup = {"model": run.start.model, "provider": run.start.provider, "api": asked.api, "server": asked.server}
    return setup | {"temperature": str(asked.temperature), "max_tokens": str(run.start.max_tokens or None)}


def _describe_model(old: Setup, new: Setup) -> Suspect:
    says = f"The model changed from {old['model']} to {new['model']}."
    if old["model"] == new["model"]:
        says = f"The settings of the model {new['model']} changed: {_edits(old, new)}."
    return Suspect("model", new["model"], says, _diff(_lines(old), _lines(new)))


def _answerer(run: Sampled) -> Setup | None:
    chat = next((each for each in run.chats if each.response_model), None)
    return {"model": chat.model, "answering": chat.response_model} if chat else None


def _describe_answerer(old: Setup, new: Setup) -> Suspect:
    if old["model"] != new["model"]:
        return _describe_model(old, new)
    says = f"Another model answers under the name {new['model']}: {new['answering']}, where it was {old['answering']}."
    return Suspect("model", new["answering"], says, _diff(_lines(old), _lines(new)))


def _variant(run: Sampled) -> Setup | None:
    if not (run.start and run.start.policy):
        return None
    setup = {name: knob_as_text(value) for name, value in run.start.policy.items()} | {"name": run.row.variant}
    if digest := setup.pop(INSTRUCTIONS_DIGEST, None):
        setup["instructions"] = f"version {digest}"
    return setup


def knob_as_text(value: Any) -> str:
    """A default of 900 is recorded as 900.0 once its variant has been copied, which is no change."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _describe_variant(old: Setup, new: Setup) -> Suspect:
    values = _edits(old | {"name": ""}, new | {"name": ""})
    says = f"The variant {new['name']} changed: {values}."
    if old["name"] != new["name"]:
        says = (
            f"Runs went to the variant {new['name']} in place of {old['name']}: {values or 'its values are the same'}."
        )
    return Suspect("variant", new["name"], says, _diff(_lines(old), _lines(new)))


def _tools(run: Sampled) -> Setup | None:
    if not (run.start and run.has_content) or run.start.may_lack_tools:
        return None
    return {spec.name: msgspec.json.encode(spec).decode() for spec in run.start.tools}


def _describe_tools(old: Setup, new: Setup) -> Suspect:
    names = sorted(_differing(old, new), key=lambda name: (name in new, name not in old))
    edits = []
    for name in names:
        if name in old and name in new:
            parts = _differing(json.loads(old[name]), json.loads(new[name]))
            edits.append(f"{name} has a change in its {' and '.join(parts) or 'order of parameters'}")
        else:
            edits.append(f"{name} was {'added' if name in new else 'removed'}")
    before, after = (
        [line for name in names if name in each for line in json.dumps(json.loads(each[name]), indent=1).splitlines()]
        for each in (old, new)
    )
    return Suspect("tools", names[0], f"The tools changed: {_some(edits)}.", _diff(before, after))


def _differing(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [name for name in new | old if old.get(name) != new.get(name)]


def _edits(old: Setup, new: Setup) -> str:
    values = [(name, *(sentence(each.get(name, "unset"), 60) for each in (old, new))) for name in _differing(old, new)]
    return _some([f"{name} went from {was} to {now}" for name, was, now in values])


def _some(edits: list[str], most: int = 4) -> str:
    return "; ".join(edits[:most]) + (f"; and {len(edits) - most} more" if edits[most:] else "")


def _lines(setup: Setup) -> list[str]:
    return [f"{name} = {value}" for name, value in setup.items()]


def _diff(old: list[str], new: list[str]) -> str:
    lines = [line for line in islice(difflib.unified_diff(old, new, n=1), 2, None) if not line.startswith("@@")]
    left_out = [f" … and {len(lines) - MOST_DIFF_LINES} more lines"] if lines[MOST_DIFF_LINES:] else []
    return "\n".join(lines[:MOST_DIFF_LINES] + left_out)


# Of those that changed at once, the first is named first. A variant may be what brought the others.
_ASPECTS: tuple[tuple[Callable[[Sampled], Setup | None], Describe], ...] = (
    (_variant, _describe_variant),
    (_model, _describe_model),
    (_instructions, _describe_instructions),
    (_tools, _describe_tools),
    (_answerer, _describe_answerer),
)
