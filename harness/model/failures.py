"""Classifies a provider's refusal by its status and body together. Neither is reliable alone."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from harness_telemetry.redaction import sentence

_OVERFLOW = re.compile(
    r"context[ _]length|context[ _]size|context (?:limit|window)|prompt is too long|input is too long"
    r"|range of input length|token length too long|exceeded model token limit|total message size"
    r"|input token count|reduce the length of the messages|request[ _]too[ _]large|input tokens exceed"
    r"|maximum model length|maximum prompt length|上下文长度|超过最大长度",
)
_STATED_WINDOW = re.compile(
    r"maximum (?:context|prompt|model) length (?:is|of) (?:only )?(\d+)|configured limit of (\d+)"
    r"|should be \[1, ?(\d+)\]|token limit ?: ?(\d+)|tokens allowed \(?(\d+)|> (\d+) maximum|with (\d+) maximum context"
    r"|n_ctx\W+(\d+)|context limit: \d+ \+ \d+ > (\d+)|context (?:size|window|length) (?:is only |is |of |\()(\d+)"
)
_UNPAID = re.compile(
    r"insufficient_quota|credit_balance|spend_limit|usage_limit_exceeded|arrearage|exceeded_current_quota"
    r"|billing_error|insufficient (?:balance|credits)|credit balance is too low|perday|quota is exceeded"
    r"|specified (?:\w+ )?api usage limit|spend(?:ing)? (?:limit|cap)"
)
# DashScope words a limit per minute exactly as OpenAI words an empty balance, but for these.
_RATE_DESPITE_QUOTA = re.compile(r"#token-limit|allocated quota|throttling")
_FILTERED = re.compile(
    r"content_filter|content_policy|data_?inspection_?failed|content exists risk|requires moderation"
    r"|bio_policy|policy_violation"
)
_BAD_KEY = re.compile(r"api key (?:not valid|expired)|api_key_invalid|pass a valid api key")  # Gemini's 400
# In a stream, an error has a name and no status.
_IN_A_STREAM = {"rate_limit": 429, "throttlingexception": 429, "invalid_request_error": 400, "invalid_prompt": 400}
_IN_A_STREAM |= {"image": 400, "data_residency": 400, "authentication_error": 401, "permission_error": 403}
_IN_A_STREAM |= {"not_found_error": 404}
_ASKED_WAIT = re.compile(
    r"(?:try again (?:in|after)|retry (?:in|after)|retrydelay\W+) ?(?:(\d+)m(?=\d))?([\d.]+) ?(ms|s)"
)
_BY_STATUS = {401: "auth", 402: "quota", 403: "auth", 404: "not_found", 405: "not_found", 408: "timeout"}
_BY_STATUS |= {409: "server", 413: "overflow", 429: "rate_limit", 498: "server"}


class ModelFailure(Exception):
    """One attempt gave no usable reply. `status` is from a closed set, since it labels a metric."""

    def __init__(self, status: str, message: str, http_status: int = 0, wait: float | None = None, window: int = 0):
        super().__init__(sentence(message))
        self.status = self.error_type = status
        self.http_status, self.wait, self.window = http_status, wait, window
        self.reported_tokens = 0  # set when a server silently cut the request down to this


def classify(http_status: int, headers: Mapping[str, str], body: bytes) -> ModelFailure:
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        parsed = body[:2000].decode(errors="replace")
    return classify_parsed(http_status, headers, parsed)


def classify_parsed(http_status: int, headers: Mapping[str, str], body: Any) -> ModelFailure:
    error = _unwrap(body)
    code = error.get("code")
    status = code if http_status == 200 and isinstance(code, int) and code >= 400 else http_status
    # `failed_generation` quotes the model, and `flagged_input` the user. Their words must not classify the error.
    text = json.dumps({key: error[key] for key in error if key != "failed_generation"}, ensure_ascii=False)
    text = text[:20_000].lower()
    named = f"{error.get('type')} {code}".lower()
    implied = next((each for name, each in _IN_A_STREAM.items() if name in named), 200) if status == 200 else status
    kind = "content_filter" if '"flagged_input"' in text else _kind(implied, text, "retry-after" in headers)
    stated = _STATED_WINDOW.search(text) if kind == "overflow" else None
    window = int(next(filter(None, stated.groups()))) if stated else 0
    return ModelFailure(kind, f"HTTP {status}: {_message(error)}", http_status, _asked_wait(headers, text), window)


def _unwrap(body: Any) -> dict[str, Any]:
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error") or body
    return body if isinstance(body, dict) else {"message": str(body)}


def _message(error: dict[str, Any]) -> str:
    metadata = error.get("metadata")
    relayed = metadata.get("raw", "") if isinstance(metadata, dict) else ""
    return f"{error.get('message') or error.get('detail') or error.get('code') or 'no explanation'} {relayed}"


def _kind(status: int, text: str, names_a_wait: bool) -> str:
    if status == 402 and "in_flight" in text and names_a_wait:
        return "rate_limit"
    if _UNPAID.search(text) and not _RATE_DESPITE_QUOTA.search(text):
        return "quota"
    if _OVERFLOW.search(text) and (status != 429 or "request too large" in text):
        return "overflow"
    if _FILTERED.search(text):
        return "content_filter"
    if _BAD_KEY.search(text):
        return "auth"
    if "tool_use_failed" in text or "error parsing tool call" in text:
        return "markup"
    if 300 <= status < 400:
        return "not_found"
    return _BY_STATUS.get(status) or ("bad_request" if 400 <= status < 500 else "server")


def _asked_wait(headers: Mapping[str, str], text: str) -> float | None:
    waits = []
    with suppress(ValueError):
        waits.append(float(headers.get("retry-after-ms", "")) / 1000)
    with suppress(ValueError):
        waits.append(float(headers.get("retry-after", "")))
    with suppress(ValueError, TypeError):
        waits.append((parsedate_to_datetime(headers.get("retry-after", "")) - datetime.now(UTC)).total_seconds())
    if found := _ASKED_WAIT.search(text):
        with suppress(ValueError):
            waits.append(60 * int(found[1] or 0) + float(found[2]) / (1000 if found[3] == "ms" else 1))
    return next((wait for wait in waits if wait >= 0), None)
