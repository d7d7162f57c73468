"""Whether the model's request to a tool was sound."""

import re
from dataclasses import dataclass

from harness.blame import reading
from harness.blame.arguments import Argument, is_named, names_a_thing
from harness.blame.descriptions import kept_format
from harness.blame.findings import Trouble, quoted, unclear
from harness.blame.results import is_paging
from harness.blame.terms import LONGEST_READ, days_in, fields, in_figures, pattern_of, records, shape, values, words
from harness.state import State
from harness.state.recent import recent_calls
from harness_telemetry.lazy import lazy
from harness_telemetry.messages import Call, ToolSpec
from harness_telemetry.vocabulary import Blame

_ID = re.compile(r"\b[A-Z]{1,6}-?\d{2,}\b")


@dataclass(frozen=True)
class Request:
    state: State
    tool: str
    spec: ToolSpec | None
    step: int

    @lazy
    def _calls(self) -> dict[int, Call]:
        return recent_calls(self.state.transcript)

    @lazy
    def _all_arguments(self) -> str:
        return " ".join(each.arguments for each in self._calls.values())

    def fault_in(self, arguments: list[Argument]) -> Trouble | None:
        if any(each.is_placeholder for each in arguments):
            return unclear(f"the model had no value to give {self.tool}", Blame.TOOL, Blame.MODEL)
        for each in arguments:
            given = f"the model gave {self.tool} the {each.name} {quoted(each.value)}"
            if each.is_made_up and not each.broken_demand:
                return Trouble(
                    "made_up_argument", Blame.MODEL, f"{given}, which appears nowhere before step {self.step}"
                )
            if why := self._why_wrong(each):
                return Trouble("wrong_argument", Blame.MODEL, f"{given}, {why}")
        return None

    def _why_wrong(self, argument: Argument) -> str:
        is_unlike_the_offer = (
            argument.is_traceable or argument.value.isupper() or shape(argument.offered) != shape(argument.value)
        )
        lacks_an_id = argument.name.endswith("_id") and not values(argument.value)
        findings = (
            ('and its description says "{}"', argument.broken_demand),
            ("where the task has {}", self.meant_by_task(argument)),
            ("where an earlier result has {}", argument.offered if is_unlike_the_offer else ""),
            ("which an earlier result calls {}", self._other_kind(argument)),
            ("where the task has {}", (lacks_an_id and self._unused_id()) or self._labelled_in_task(argument)),
            ("where the task has {}", self._whole_id(argument)),
            ("where that record's id is {}", _id_beside(argument)),
            ("for which it had looked up {}", self._looked_up(argument)),
            ("which the task calls a {}", self._other_kind_in_task(argument)),
        )
        return next((says.format(quoted(found)) for says, found in findings if found), "")

    def meant_by_task(self, argument: Argument) -> str:
        return self._count_in_task(argument) or self._year_in_task(argument) or self._choice_in_task(argument)

    def _count_in_task(self, argument: Argument) -> str:
        """Such as "5 days" or "week 11", if the argument of that name is another number, and no call had this one."""
        if not argument.value.isdigit() or is_paging(argument.name):
            return ""
        noun, transcript = re.escape(argument.name.removesuffix("s")), self.state.transcript
        told = re.findall(rf"\b(\d+ {noun}s?\b|{noun} \d+\b(?![-./:]\d))", in_figures(transcript.task.text), re.I)
        own = (call for call in self._calls.values() if call.name == self.tool)
        tried = (value for call in own for key, value in fields(call.arguments) if key == argument.name)
        return told[0] if len(told) == 1 and not values(told[0]) & set(tried) else ""

    def _whole_id(self, argument: Argument) -> str:
        """One that has the argument's digits and other letters, and that no call was given."""
        unused = self._unused_id()
        return unused if unused and re.sub(r"\D", "", unused) == re.sub(r"\D", "", argument.value) else ""

    def _choice_in_task(self, argument: Argument) -> str:
        """The one choice of the schema that the task names, if this tool was only ever given others."""
        transcript = self.state.transcript
        tried = " ".join(each.arguments for each in self._calls.values() if each.name == self.tool)
        named = [each for each in argument.choices if len(each) > 2 and pattern_of(each).search(transcript.task.text)]
        return named[0] if len(named) == 1 and not pattern_of(named[0]).search(tried) else ""

    def _labelled_in_task(self, argument: Argument) -> str:
        """An id that follows the parameter's own name there, as in "invoice 2231-7", and that no call was given."""
        transcript, noun = self.state.transcript, re.escape(argument.name.partition("_")[0])
        told = re.findall(
            rf"\b{noun}:? #?([A-Z]*-?\d[\w-]{{3,40}})", transcript.task.text[:LONGEST_READ], re.IGNORECASE
        )
        tried = self._all_arguments
        return told[0] if len(told) == 1 and not pattern_of(told[0]).search(tried) and " " in argument.value else ""

    def _year_in_task(self, argument: Argument) -> str:
        """The task's only year, if the argument has the task's day or month in another."""
        task = self.state.transcript.task.text[:LONGEST_READ]
        day, years = re.match(r"(\d{4})(-\d\d(-\d\d)?)", argument.value), set(re.findall(r"\b20\d\d\b", task))
        if not day or len(years) != 1 or day[1] in years or re.search(r"\b(?:last|previous|before|ago)\b", task):
            return ""
        return min(years) if set(days_in(task)) == ({day[2]} if day[3] else set()) else ""

    def _unused_id(self) -> str:
        ids = _ID.findall(self.state.transcript.task.text[:LONGEST_READ])
        tried = self._all_arguments
        return next((each for each in ids if each not in tried), "")

    def _looked_up(self, argument: Argument) -> str:
        """An id that another tool gave for this very name, and that no call was given."""
        if values(argument.value) or not argument.is_traceable:
            return ""
        transcript, name = self.state.transcript, pattern_of(argument.value)
        tried = self._all_arguments
        lookups = (at for at, each in self._calls.items() if each.name != self.tool and name.search(each.arguments))
        found = (transcript.history[at].text[:2000] for at in lookups if at in transcript.history)
        ids = {each for text in found if not reading.is_error(text) for each in _ID.findall(text)}
        return min(ids) if len(ids) == 1 and min(ids) not in tried and self._may_take_an_id(argument) else ""

    def _may_take_an_id(self, argument: Argument) -> bool:
        return not re.search("name|title|address|city|query", argument.name, re.IGNORECASE)

    def _other_kind(self, argument: Argument) -> str:
        """The label of a value that belongs to another parameter, as a customer's id does not to an account's."""
        if any(is_named(label, argument.name) or words(label) & words(argument.name) for label in argument.labels):
            return ""
        taken = [
            name for spec in self.state.start.tools for name in spec.parameters.get("properties", ()) if words(name)
        ]
        labels = (each for each in argument.labels if each.lower() not in ("number", "code", "name", "key"))
        return next((label for label in labels if any(is_named(label, name) for name in taken)), "")

    def _other_kind_in_task(self, argument: Argument) -> str:
        """As "book B-41" is no `member_id`, if this tool never speaks of books, and an untried one does."""
        transcript, generic = self.state.transcript, words("code number key name ref reference")
        if not (argument.is_identifier and self.spec and words(argument.name) - generic):
            return ""
        value = pattern_of(argument.value)
        named = re.search(rf"\b([a-z]{{3,30}}) {value.pattern}", transcript.task.text[:LONGEST_READ], re.IGNORECASE)
        if not named or (noun := words(named[1]) - generic) <= words(str(self.spec)):
            return ""
        tried = {each.name for each in self._calls.values() if value.search(each.arguments)}
        others = [spec.name for spec in self.state.start.tools if noun <= words(spec.name)]
        return named[1].lower() if others and not tried & set(others) else ""

    def is_wrongly_refused(self, text: str, arguments: list[Argument]) -> bool:
        """The tool demands a field that its schema lacks, or finds fault with a form that its description gives."""
        text, known = text[: reading.LONGEST_MESSAGE], " ".join(map(str, self.state.start.tools))
        demanded = (
            re.findall(r"\b[a-z]+(?:_[a-z]+)+\b(?!\":)", text) if re.search("required|missing", text, re.I) else []
        )
        if any(each not in known and not re.search("required|missing|invalid|error|bad", each) for each in demanded):
            return True
        meant = [each for each in arguments if words(each.name) & words(text) or each.value in text]
        is_about_form = re.search(r"format|malformed|pars(?:e|ing)|[DMY]{2}[-/.][DMY]{2}", text)
        return bool(is_about_form and self.spec and meant) and all(
            self.spec and kept_format(self.spec, each.name, each.value) for each in meant
        )


def _id_beside(argument: Argument) -> str:
    """For a parameter that takes an id, and was given a name from a record that has one."""
    if values(argument.value) or not (argument.source and argument.source.tool and names_a_thing(argument.name)):
        return ""
    if any(is_named(label, argument.name) or names_a_thing(label) for label in argument.labels):
        return ""
    record = next((each for each in records(argument.source.text) if argument.value in each), argument.source.text)
    return next(iter(_ID.findall(record[:2000])), "")
