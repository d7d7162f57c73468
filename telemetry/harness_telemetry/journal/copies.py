"""Finds the runs that hold a copy of what other runs said."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from harness_telemetry.events import Checked, Ended, Event, Started, Terminated, ToolCalled
from harness_telemetry.journal.database import Transaction
from harness_telemetry.journal.rows import HEARTBEAT_SECONDS, RUN_COLUMNS, RunRow, decode_event
from harness_telemetry.messages import Message
from harness_telemetry.vocabulary import Outcome

# Characters that two runs must share. Few are enough when all else suggests that one called the other.
SHORT_QUOTE = 12
LONG_QUOTE = 24
# No ordinary word: an id or an address, or a very long compound.
_RARE_WORD = re.compile(r"(?<!\S)(?:(?=\S*[^\W\d_])(?=\S*[\d_@])\S{8}|\S{18})")

# The second test of each link lets the database use its partial index.
_LINKED = ("parent_run = ? AND parent_run <> ''", "caller_run = ? AND caller_run <> ''")
_IMPORTED = "started = ? AND origin = 'import' AND substr(run_id, 1, ?) = ?"
_UNCLAIMED = "started BETWEEN ? AND ? AND origin = 'live' AND caller_run = '' AND user_id IN ('', ?) AND forgotten = 0"
_SUITE_TAG = "task="


@dataclass
class _Record:
    row: RunRow
    events: list[Event]

    @cached_property
    def start(self) -> Started:
        return next((each for each in self.events if isinstance(each, Started) and each.policy), Started())

    @property
    def task(self) -> str:
        return self.start.messages[0].text if self.start.has_task else ""

    @property
    def agent(self) -> tuple[object, ...]:
        """A name alone would not do, since agents often keep the default one."""
        return self.row.agent, self.start.instructions, [each.name for each in self.start.tools]

    @property
    def has_failed(self) -> bool:
        scores = (each for each in self.events if isinstance(each, Checked) and each.source == "score")
        return self.row.outcome != Outcome.SUCCESS or any(each.status == "fail" for each in scores)

    @cached_property
    def calls(self) -> list[tuple[int, int]]:
        """When its tools and checks ran. One that its process died in has no event, and outlasts the last heartbeat."""
        spans = [(each.started, each.ended) for each in self.events if isinstance(each, ToolCalled | Checked)]
        deaths = [each for each in self.events if isinstance(each, Terminated) and each.rule == "process_died"]
        cut_off = [(self.events[each.evidence - 1].ended, each.ended) for each in deaths]
        if self.events and not self.row.outcome:
            cut_off.append((self.events[-1].ended, max(self.events[-1].ended, self.row.heartbeat)))
        return spans + [(start, end + HEARTBEAT_SECONDS * 10**9) for start, end in cut_off]

    @cached_property
    def passed_on(self) -> set[str]:
        """What its tools and checks may have been given."""
        return {self.task.strip(), *(each.text.strip() for each in self._replies), *self.arguments} - {""}

    @cached_property
    def arguments(self) -> set[str]:
        texts: set[str] = set()
        for call in (call for each in self._replies for call in each.calls):
            with suppress(msgspec.DecodeError, RecursionError):
                texts.update(_strings(msgspec.json.decode(call.arguments)))
        return {each.strip() for each in texts} - {""}

    @property
    def _replies(self) -> list[Message]:
        return [message for each in self.events for message in each.messages if message.role == "assistant"]

    @cached_property
    def came_back(self) -> list[str]:
        results = [each.messages[0].text for each in self.events if isinstance(each, ToolCalled) and each.messages]
        return results + [each.detail for each in self.events if isinstance(each, Checked)]


class Copies:
    """Reads within one transaction, so that nothing can copy a run between the search and the erasure."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self.doubtful: dict[str, RunRow] = {}  # they began as an agent in a tool's thread would, but share too little

    def select(self, where: str, *values: Any) -> list[RunRow]:
        rows = self._transaction.execute(f"SELECT {RUN_COLUMNS} FROM runs WHERE {where}", values).fetchall()
        return [RunRow(*row) for row in rows]

    def events(self, run: RunRow) -> list[Event]:
        sql = "SELECT format, kind, facts, content FROM events WHERE run_id = ? ORDER BY seq"
        return [decode_event(*row) for row in self._transaction.execute(sql, (run.run_id,)).fetchall()]

    def along_with(self, runs: Iterable[RunRow]) -> list[RunRow]:
        found: dict[str, RunRow] = {}
        left = list(runs)
        while left:
            if (run := left.pop()).run_id in found:
                continue
            found[run.run_id], record = run, self._record(run)
            left += [child for link in _LINKED for child in self.select(link, run.run_id)]
            left += self.select(_IMPORTED, run.started, len(run.run_id), run.run_id)
            left += [each for each in self._suite_runs_like(run, found) if self._is_case_of(record, each)]
            left += self._called_without_a_link(record)
        self.doubtful = {run_id: run for run_id, run in self.doubtful.items() if run_id not in found}
        return list(found.values())

    def _record(self, run: RunRow) -> _Record:
        return _Record(run, self.events(run))

    @cached_property
    def _suite_runs(self) -> dict[str, list[RunRow]]:
        """By their row's id, by the beginning of their task, and by that of the run that has their row's id."""
        runs = defaultdict(list)
        for run in self.select("tags LIKE ? AND parent_run = ''", f"%\n{_SUITE_TAG}%"):
            for name in (tag.removeprefix(_SUITE_TAG) for tag in run.tag_list if tag.startswith(_SUITE_TAG)):
                runs[name].append(run)
        for name, named in list(runs.items()):
            sources = self.select("run_id = ?", name)
            for run in list(named):
                for task in {run.task, *(each.task for each in sources)} - {name}:
                    runs[task].append(run)
        return runs

    def _suite_runs_like(self, run: RunRow, found: dict[str, RunRow]) -> Iterator[RunRow]:
        alike = self._suite_runs.get(run.run_id, [])
        if run.origin != "experiment":  # whose task came from a suite, and is no evidence
            alike = alike + self._suite_runs.get(run.task, [])
        return (each for each in alike if each.started > run.started and each.run_id not in found)

    def _is_case_of(self, source: _Record, run: RunRow) -> bool:
        """`harness cases` gives a row a cause, and the id of one of the failed runs that had its task."""
        copy = self._record(run)
        case = copy.start.case or {}
        if case.get("id") == source.row.run_id:
            return "cause" in case or copy.task == source.task.strip()
        named = self.select("run_id = ?", str(case.get("id", "")))
        tasks = {copy.task, *(self._record(each).task.strip() for each in named)} - {""}
        return bool(named or "cause" in case) and source.has_failed and source.task.strip() in tasks

    def _called_without_a_link(self, caller: _Record) -> Iterator[RunRow]:
        """A thread or process that a tool starts does not know its run, so time and text have to tell."""
        if not caller.calls:
            return
        first, last = min(start for start, _ in caller.calls), max(end for _, end in caller.calls)
        for run in self.select(_UNCLAIMED, first, max(last, caller.row.ended), caller.row.user_id):
            callee = self._record(run)
            is_its_like = callee.agent == caller.agent
            if is_its_like and callee.task == caller.task:  # someone else with the same question
                continue
            is_meanwhile = any(start <= run.started <= end for start, end in caller.calls)
            # A resumption hides which process had the run before.
            is_resumed = caller.row.epoch > 1
            is_likely = is_meanwhile and not is_its_like and (run.owner == caller.row.owner or is_resumed)
            if _quotes(caller, callee, is_likely) or (
                is_likely and (callee.task.strip() in caller.arguments or _was_heard(caller, callee))
            ):
                yield run
            elif is_likely or (is_meanwhile and run.owner == caller.row.owner):
                self.doubtful[run.run_id] = run


def _quotes(caller: _Record, callee: _Record, is_likely: bool) -> bool:
    """Strangers share words and phrases too, so a short quote must be rare, or half of the text that holds it."""
    task = callee.task.strip()
    for text in caller.passed_on:
        quote, whole = sorted((text, task), key=len)
        if quote in whole and (
            len(quote) >= LONG_QUOTE
            or (is_likely and (len(quote) >= max(SHORT_QUOTE, len(whole) / 2) or _RARE_WORD.search(quote)))
        ):
            return True
    return False


def _was_heard(caller: _Record, callee: _Record) -> bool:
    """Whether its task or its answer is in what a tool or a check gave back."""
    texts = [callee.task, *(each.output or "" for each in callee.events if isinstance(each, Ended))]
    return any(text in result for text in texts if len(text) >= LONG_QUOTE for result in caller.came_back)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
