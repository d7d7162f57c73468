"""Learns from a refusal how a server differs from what its address or its model's name suggests."""

import re
from dataclasses import replace

from harness.model.failures import ModelFailure
from harness.model.profiles import Profile
from harness.model.request import Request

# By wire: what the server says, and the habit that avoids it.
_HABITS = {
    "chat": {
        r"missing a thought.?signature": "signed_calls",
        r"extra_content": "plain_calls",
        r"tool call id.*length of 9|tool call ids should be alphanumeric": "nine_character_ids",
        r"tool_call.*id.*(?:too long|should match pattern)": "short_ids",
        r"ids must be unique|duplicate.*tool.?call.?id": "distinct_ids",
        r"must alternate|should alternate|unexpected role|successive user": "alternating",
    },
    "responses": {r"encrypted content is not supported|reasoning\.encrypted_content": "no_encryption"},
    "messages": {r"cache_control|prompt caching": "no_cache", r"must start with a thinking block": "no_thinking"},
}
# One run's file, reasoning or schema may be all that was wrong, so other runs of the model do not take these up.
OF_ONE_RUN = frozenset({"no_files", "no_reasoning", "no_thinking", "no_schema"})
_FILES = re.compile(
    r"image|\bvision|multi-?modal|mmproj|pdf|\bfile|document(?!ation)|content (?:type|must|part)|message format"
)
_SCHEMA = re.compile(
    r"response_format|output_config|text\.format|structured output|schema|mime type|grammar|requested parameters"
)
_ONLY_RESPONSES = re.compile(r"(?:use|only supported in) /?v1/responses|only supported in the responses api")
_GPT = re.compile(r"gpt-(\d+)(?:\.(\d+))?")


def adapted(model: str, profile: Profile, failure: ModelFailure, request: Request, sent_schema: bool) -> Profile | None:
    """A profile with which the request is worth another try."""
    complaint = str(failure).lower()
    if failure.status not in ("bad_request", "not_found", "server"):  # a chat template's error is a 500
        return None
    if profile.api == "chat" and _ONLY_RESPONSES.search(complaint):
        return replace(profile, api="responses")
    for pattern, habit in _HABITS[profile.api].items():
        if habit not in profile.habits and re.search(pattern, complaint):
            return profile.having(habit)
    if refuses_files(model, failure, request) and "no_files" not in profile.habits:
        of_the_task = request.task_files
        if any(file not in of_the_task for each in request.messages for file in each.files):
            return profile.having("no_files")
    is_bad = failure.status == "bad_request"
    if sent_schema and _SCHEMA.search(complaint):
        return replace(profile, schemas="never") if is_bad else profile.having("no_schema")
    if not is_bad:
        return None
    # The schema is our own addition, so it goes before a refusal that names nothing is believed.
    may_be_schema = sent_schema and not refuses_files(model, failure, request)
    return _other_fields(profile, complaint) or (profile.having("no_schema") if may_be_schema else None)


def refuses_files(model: str, failure: ModelFailure, request: Request) -> bool:
    is_a_refusal = failure.status in ("bad_request", "not_found", "server") and failure.http_status <= 501
    complaint = re.sub(rf"(?<!\w){re.escape(model.lower())}(?!\w)", "", str(failure).lower())  # as in llama3.2-vision
    return is_a_refusal and request.has_files and bool(_FILES.search(complaint))


def needs_responses(model: str, effort: object) -> bool:
    """Whether OpenAI refuses it tools in chat completions. From 5.6 on, a model reasons unless told not to."""
    version = tuple(int(each or 0) for each in found.groups()) if (found := _GPT.match(model.lower())) else ()
    is_numbered = version < (20,)  # Azure writes 3.5 as 35
    return is_numbered and "chat" not in model and effort != "none" and version >= ((5, 4) if effort else (5, 6))


def _other_fields(profile: Profile, complaint: str) -> Profile | None:
    if "max_tokens" in complaint and "max_completion_tokens" in complaint and profile.limit_field == "max_tokens":
        return replace(profile, limit_field="max_completion_tokens")
    if "stream_options" in complaint and profile.asks_for_usage:
        return replace(profile, asks_for_usage=False)
    if re.search(
        r"reasoning_content|reasoning_details|reasoning'|signature.* in .?thinking|encrypted.content", complaint
    ):
        if "passed back" in complaint or "missing" in complaint:
            return replace(profile, reasoning="require") if profile.reasoning != "require" else None
        is_sent = profile.reasoning != "drop" if profile.api == "chat" else "no_reasoning" not in profile.habits
        if is_sent:
            return replace(profile, reasoning="drop") if profile.api == "chat" else profile.having("no_reasoning")
    return None
