"""The closed vocabularies that results, spans and metric labels share."""

from enum import StrEnum
from typing import NamedTuple


class Outcome(StrEnum):
    SUCCESS = "success"
    PARTIAL = "partial"
    FAILURE = "failure"
    CANCELLED = "cancelled"
    PAUSED = "paused"
    UNGRADED = "ungraded"
    REFUSED = "refused"


class Reason(StrEnum):
    ANSWERED = "answered"
    MAX_STEPS = "max_steps"
    STUCK = "stuck"
    TIMEOUT = "timeout"
    BUDGET = "budget"
    CONTEXT_EXHAUSTED = "context_exhausted"
    MODEL_ERROR = "model_error"
    CHECK_FAILED = "check_failed"
    CHECK_ERROR = "check_error"
    INVALID_OUTPUT = "invalid_output"
    CANCELLED = "cancelled"
    APPROVAL = "approval"
    GUARD = "guard"
    GUARD_ERROR = "guard_error"
    HOOK = "hook"
    ABORTED = "aborted"
    SYSTEM_ERROR = "system_error"


class Blame(StrEnum):
    MODEL = "model"
    TOOL = "tool"
    HARNESS = "harness"
    SYSTEM = "system"
    UNKNOWN = "unknown"
    NONE = "none"


class Labels(NamedTuple):
    """The three labels that every metric carries."""

    agent: str
    variant: str
    origin: str


RECEIVED = "_received"  # the variant of a run that came as another framework's spans

UNCOUNTED_ORIGINS = ("import",)

JUDGE = "judge"  # the purpose of its requests, the target of its retries, and the origin of both in metrics

UNKNOWN_TOOL = "_unknown"  # stands for every name that a model invents, so that labels stay a closed set

# A tool is at fault only for these. A refusal is an answer, and bad arguments are the model's.
TOOL_FAULTS = ("error", "timeout", "invalid_result")
MODEL_MISTAKES = ("invalid_arguments", "unknown_tool")
# A model call that failed in one of these ways may work later.
TRANSIENT = ("rate_limit", "server", "connection", "timeout", "incomplete")
# The finish reasons of a reply that a limit on its length cut off.
CAPPED = ("length", "model_length", "max_tokens")
# Replies of which the model may do better when told what was wrong.
UNUSABLE = ("empty", "markup", "runaway")
