"""Which runs to read, as a test of a row of `runs`."""

from dataclasses import dataclass
from typing import Any

RATED = "outcome IN ('success', 'partial', 'failure')"
FAILED = "outcome IN ('partial', 'failure')"

# The index of scores serves only a query that repeats these words.
IS_SCORE = """kind = 'check' AND facts LIKE '%"source":"score"%'"""
SCORE_NAME = "coalesce(json_extract(facts, '$.check'), 'score')"  # a stored one may have none, which no filter can name
# Quicker than parsing the facts, and as sure: a quote inside a value is escaped.
_PASSES, _FAILS = (f"""facts LIKE '%"status":"{each}"%'""" for each in ("pass", "fail"))
# Under each name, a run's latest score counts. A judge's error is no score.
LATEST_SCORES = f"""
SELECT run_id AS scored, name, status FROM (
    SELECT run_id, {SCORE_NAME} AS name, CASE WHEN {_PASSES} THEN 'pass' ELSE 'fail' END AS status, seq
    FROM events WHERE {IS_SCORE} AND ({_PASSES} OR {_FAILS})
) given WHERE NOT EXISTS (
    SELECT 1 FROM events WHERE {IS_SCORE} AND run_id = given.run_id AND seq > given.seq
    AND {SCORE_NAME} = given.name AND ({_PASSES} OR {_FAILS})
)"""

_VERDICT = """
FROM events verdict WHERE verdict.run_id = runs.run_id
AND (verdict.kind = 'terminate' OR verdict.kind = 'prove' AND json_extract(verdict.facts, '$.status') = 'proved')
ORDER BY verdict.seq DESC LIMIT 1"""
RULE = f"""coalesce((
SELECT CASE verdict.kind WHEN 'prove' THEN 'proved' ELSE json_extract(verdict.facts, '$.rule') END {_VERDICT}), '')"""
TOOL = f"""coalesce((
SELECT json_extract(shown.facts, '$.tool') FROM events shown WHERE shown.run_id = runs.run_id
AND shown.seq = (SELECT CAST(json_extract(verdict.facts, '$.evidence') AS INTEGER) {_VERDICT})
AND shown.kind = 'execute_tool'), '')"""

# What `outcome` takes beside the outcomes themselves.
OUTCOME_GROUPS = {
    "unfinished": "outcome = ''",
    "rated": RATED,
    "failed": FAILED,
    "wrong": f"({FAILED} OR {RATED} AND run_id IN (SELECT scored FROM ({LATEST_SCORES}) s WHERE status = 'fail'))",
}
SCORED = ("pass", "fail", "any", "none")


@dataclass(frozen=True)
class RunFilter:
    """Every field that is set must match. Times are nanoseconds since the epoch."""

    agent: str | None = None
    variant: str | None = None
    origin: str | None = None
    outcome: str | None = None
    reason: str | None = None
    blame: str | None = None
    user_id: str | None = None
    conversation: str | None = None
    tags: tuple[str, ...] = ()
    since: int | None = None
    until: int | None = None
    rule: str | None = None  # that gave the blame
    tool: str | None = None  # whose call is the evidence
    score: str | None = None  # its name
    scored: str | None = None  # one of SCORED

    def as_sql(self) -> tuple[str, list[Any]]:
        exact = ("agent", "variant", "origin", "reason", "blame", "user_id", "conversation")
        group = OUTCOME_GROUPS.get(self.outcome or "")
        tests = [(f"{column} = ?", getattr(self, column)) for column in exact]
        tests += [("outcome = ?", None if group else self.outcome)]
        tests += [("started >= ?", self.since), ("started < ?", self.until)]
        tests += [("replace(tags, ?, '') <> tags", f"\n{tag}\n") for tag in self.tags]
        tests += [(f"{RULE} = ?", self.rule), (f"{TOOL} = ?", self.tool)]
        where, values = _all_of(tests)
        if group:
            where += f" AND {group}"
        if self.score is not None or self.scored:
            status = self.scored if self.scored in ("pass", "fail") else None
            which, more = _all_of([("name = ?", self.score), ("status = ?", status)])
            among = f"(SELECT scored FROM ({LATEST_SCORES}) s WHERE {which})"
            where, values = f"{where} AND run_id {'NOT ' * (self.scored == 'none')}IN {among}", values + more
        return where, values


def _all_of(tests: list[tuple[str, Any]]) -> tuple[str, list[Any]]:
    used = [(test, value) for test, value in tests if value is not None]
    return " AND ".join(test for test, _ in used) or "TRUE", [value for _, value in used]
