"""From a comparison's numbers to the runs behind them."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from harness.evals.past import Detail
from harness.evals.report import Repeat
from harness.evals.trials import Trial
from harness_telemetry.journal import Journal, RunFilter, RunRow, comparisons

Links = Callable[..., str]  # takes a variant's name, and filters as keywords


def of_past(journal: Journal, key: str, detail: Detail) -> Links:
    """Comparisons share runs. Where no filter picks a variant's runs and no others, the comparison lists its own."""
    exact = {name: _exact_filter(journal, name, repeats) for name, repeats in detail.runs.items()}

    def link(variant: str, **narrowed: str) -> str:
        if found := exact.get(variant):
            return f"/runs?{urlencode(found | narrowed)}"
        return f"/comparisons/{key}/runs?{urlencode({'variant': variant} | narrowed)}"

    return link


def of_live(trials: Sequence[Trial]) -> Links:
    common = {"agent": trials[0].run.agent, "origin": "live", **_period([each.run for each in trials])}
    return lambda variant, **narrowed: f"/runs?{urlencode(common | {'variant': variant} | narrowed)}"


def still_there(journal: Journal, repeats: Sequence[Repeat]) -> dict[str, RunRow]:
    """Those that have been neither pruned, nor run or graded anew."""
    rows = comparisons.rows_of(journal, [each.run_id for each in repeats])
    return {each.run_id: row for each in repeats if (row := rows.get(each.run_id)) and row.trace_id == each.trace_id}


def _exact_filter(journal: Journal, variant: str, repeats: Sequence[Repeat]) -> dict[str, str] | None:
    rows = list(still_there(journal, repeats).values())
    if len(rows) < len(repeats):
        return None
    first, last = _bounds(rows)
    matching = RunFilter(rows[0].agent, variant, "experiment", since=first, until=last)
    if journal.runs(matching, limit=1, offset=len(rows)):
        return None
    return {"agent": rows[0].agent, "variant": variant, "origin": "experiment", **_period(rows)}


def _bounds(rows: Sequence[RunRow]) -> tuple[int, int]:
    """With room for the rounding of a time in an address."""
    return min(each.started for each in rows) - 2000, max(each.started for each in rows) + 2000


def _period(rows: Sequence[RunRow]) -> dict[str, str]:
    epoch = datetime.fromtimestamp(0, UTC)
    since, until = ((epoch + timedelta(microseconds=each // 1000)).isoformat() for each in _bounds(rows))
    return {"since": since, "until": until}
