"""Withdraws the variants that the journal shows to be worse than the first. Every method here may wait for it."""

import logging
from collections import Counter
from collections.abc import Sequence

import msgspec

from harness.runtime.evidence import Evidence, name_in
from harness.statistics.sequential import LEVEL
from harness_telemetry.events import RolledBack
from harness_telemetry.journal import Journal, RunFilter, canaries
from harness_telemetry.recorder import Postscript
from harness_telemetry.sinks import Sinks

# In events of the journal.
LOOK_BACK = 200_000  # for a trial that no process has followed yet
BATCH = 5000
SAVE_EVERY = 1000

logger = logging.getLogger("harness")


class Rollback:
    def __init__(self, agent: str, keys: Sequence[str], sinks: Sinks) -> None:
        self.withdrawn: frozenset[str] = frozenset()  # replaced whole, since other threads read it
        self._agent, self._sinks = agent, sinks
        self._baseline, *self._others = keys
        self._trials: dict[str, Evidence] = {}
        self._unsaved: Counter[str] = Counter()
        self._unrecorded: dict[str, RolledBack] = {}
        self._generation = 0

    def look(self) -> None:
        """Reads only what is new."""
        if not (journal := self._sinks.journal):
            return
        recorded = {f"{each.variant}@{each.event.fingerprint}" for each in canaries.withdrawals(journal, self._agent)}
        if self._generation != journal.database.generation:
            self._generation, self._trials, self._unrecorded = journal.database.generation, {}, {}
        self._unrecorded = {key: event for key, event in self._unrecorded.items() if key not in recorded}
        self.withdrawn = frozenset(recorded.union(self._unrecorded) - {self._baseline})
        for key in self._others:
            if key not in self.withdrawn and (event := self._judge(journal, key)):
                self._unrecorded[key] = event
                self.withdrawn |= {key}  # at once, even if the journal cannot be written
        for key, event in self._unrecorded.items():
            self._record(journal, name_in(key), event)

    def _judge(self, journal: Journal, key: str) -> RolledBack | None:
        name = f"{self._agent}|{self._baseline}|{key}"
        last = journal.database.settled_position()
        if key not in self._trials:
            try:
                self._trials[key] = msgspec.json.decode(canaries.saved_evidence(journal, name), type=Evidence)
            except msgspec.DecodeError:  # there is none yet, or it is damaged
                self._trials[key] = Evidence(self._baseline, key, max(last - LOOK_BACK, 0))
        evidence = self._trials[key]
        while evidence.position < last:
            until = min(evidence.position + BATCH, last)
            for news in canaries.news(journal, self._agent, evidence.position, until):
                evidence.fold(news)
            self._unsaved[key] += until - evidence.position
            evidence.position = until
            if until < last:  # so that processes which exit before they have caught up get there between them
                self._save(journal, name, evidence)
        if not (event := evidence.verdict(LEVEL / len(self._others))) and self._unsaved[key] >= SAVE_EVERY:
            self._save(journal, name, evidence)
        return event

    def _save(self, journal: Journal, name: str, evidence: Evidence) -> None:
        self._unsaved[evidence.variant] = 0
        canaries.save_evidence(journal, name, msgspec.json.encode(evidence))

    def _record(self, journal: Journal, variant: str, event: RolledBack) -> None:
        """Under the variant's latest ended run. If there is none just now, the next look tries again."""
        for origin in ("live", "nested"):
            for run in journal.runs(RunFilter(self._agent, variant, origin), limit=1000):
                if run.outcome and run.fingerprint.startswith(event.fingerprint):
                    postscript = Postscript(self._sinks, journal, run)
                    postscript.record(event)
                    if postscript.commit_withdrawal(canaries.Withdrawal(self._agent, variant, run.run_id, event)):
                        logger.warning("harness: %s: %s", self._agent, event.note)
                    return
