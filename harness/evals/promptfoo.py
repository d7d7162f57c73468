"""promptfoo's tests as a suite's rows: its variables are columns, and its assertions are grades."""

import re
from typing import Any

from harness.errors import UsageError
from harness.evals.rows import as_text

TEMPLATES = "a prompt template, and suites have none"

# Those that a pattern can stand for. `{}` is the value.
_PATTERNS = {
    "equals": r"\A{}\Z",
    "contains": "{}",
    "icontains": "(?i:{})",
    "starts-with": r"\A{}",
    "regex": "(?:{})",
    "contains-any": "(?:{})",
    "icontains-any": "(?i:{})",
    "contains-all": "{}",
    "icontains-all": "(?i:{})",
}
_WRITTEN = re.compile(r"((?:not-)?[a-z][a-z0-9-]*)(?:\([\d.]+\))?(?::(.*))?", re.DOTALL)
_OTHER_TYPES = re.compile(
    r"(?:is|contains|context|model-graded|perplexity|rouge|trace)-.*|javascript|fn|eval|python|ruby|file|webhook|similar"
    r"|factuality|answer-relevance|classifier|cost|latency|levenshtein|bleu|gleu|meteor|g-eval|moderation|perplexity"
    r"|select-best|max-score|finish-reason|guardrails|word-count"
)
_LACKING = ("threshold", "transform", "prefix", "suffix", "provideroutput", "transformvars", "scenarios")


def is_test(row: dict[str, Any]) -> bool:
    has_its_keys = isinstance(row.get("vars"), dict) or isinstance(row.get("assert"), list)
    return has_its_keys or any(name.startswith("__expected") for name in row)


def variables_of(row: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    if "vars" not in row and "assert" not in row:
        return {name: value for name, value in row.items() if not name.startswith("__")}
    own = {name: value for name, value in row.items() if name not in ("assert", "description", "metadata", "vars")}
    return _part(_part(config, "defaulttest"), "vars") | _part(row, "vars") | own


def task_variable(config: dict[str, Any]) -> str | None:
    """The one that is the whole prompt, if there are prompts."""
    match config.get("prompts"):
        case None:
            return None
        case str(prompt) | [str(prompt)] if found := re.fullmatch(r"\s*\{\{\s*(\w+)\s*\}\}\s*", prompt):
            return found[1]
    raise UsageError(f"its prompts need {TEMPLATES}. Write out each task, or name a variable with --task-column.")


def grades_of(row: dict[str, Any], config: dict[str, Any]) -> list[tuple[str, Any]]:
    default = _part(config, "defaulttest")
    for part in (config, default, _part(default, "options"), row, _part(row, "options")):
        _require_supported(part)
    written = [_assertion(str(value).strip()) for name, value in row.items() if name.startswith("__expected")]
    listed = [*(default.get("assert") or []), *(row.get("assert") or []), *written]
    return [grade for each in listed for grade in _grades(as_text(each))]


def _part(whole: dict[str, Any], name: str) -> dict[str, Any]:
    if not isinstance(part := whole.get(name) or {}, dict):
        raise UsageError(f"promptfoo's {name} must be written out here, as a mapping.")
    return part


def _require_supported(part: dict[str, Any]) -> None:
    if name := next((name for name in part if name.lower().lstrip("_") in _LACKING), None):
        raise UsageError(f"promptfoo's {name} is not supported.")


def _assertion(cell: str) -> dict[str, Any]:
    if found := _WRITTEN.fullmatch(cell):
        kind = found[1].removeprefix("not-")
        is_known = kind in (*_PATTERNS, "grade", "llm-rubric") or _OTHER_TYPES.fullmatch(kind)
        if is_known and (found[2] is not None or "-" in kind):
            return {"type": "llm-rubric" if found[1] == "grade" else found[1], "value": (found[2] or "").strip()}
    return {"type": "equals", "value": cell}


def _grades(assertion: Any) -> list[tuple[str, Any]]:
    written = str(assertion.get("type")) if isinstance(assertion, dict) else str(assertion)
    kind = written.removeprefix("not-")
    if not isinstance(assertion, dict) or (kind not in _PATTERNS and written != "llm-rubric"):
        raise UsageError(f"promptfoo's assertion {written[:40]!r} is not supported. A check or a judge can do its job.")
    _require_supported(assertion)
    values = _values(kind, assertion.get("value"))
    if written in ("equals", "contains", "regex", "llm-rubric"):
        return [("judge" if written == "llm-rubric" else written, values[0])]
    parts = values if kind == "regex" else list(map(re.escape, values))
    patterns = [_PATTERNS[kind].format(each) for each in (["|".join(parts)] if kind.endswith("-any") else parts)]
    if written == kind:
        return [("regex", each) for each in patterns]
    return [("regex", rf"\A(?!{''.join(f'(?=(?s:.*?){each})' for each in patterns)})")]


def _values(kind: str, value: Any) -> list[str]:
    values = [value]
    if kind.endswith(("-any", "-all")):
        values = [each.strip() for each in value.split(",")] if isinstance(value, str) else value
    if not (isinstance(values, list) and values and all(isinstance(each, str) and each for each in values)):
        raise UsageError(f"the value of the assertion {kind} must be text.")
    if any("{{" in each or each.startswith("file://") for each in values):
        raise UsageError(f"the assertion {kind} takes its value from a template or a file, which is not supported.")
    return values
