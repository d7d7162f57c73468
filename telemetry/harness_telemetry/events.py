"""Every operation of a run, as one typed event. The four sinks are derived from these classes alone.

A field that holds its default is not stored, so defaults are part of the journal's format: never change one.
"""

from typing import Any, ClassVar

from msgspec import Struct, to_builtins

from harness_telemetry.messages import Attachment, Message, ToolSpec
from harness_telemetry.vocabulary import JUDGE

FORMAT = 1
PERSONAL = ("user", "tags", "conversation")  # the fields of a start that say whom the run was for


class Event(Struct, kw_only=True, omit_defaults=True):
    KIND: ClassVar[str]
    HAS_SPAN: ClassVar[bool] = True
    COUNTER: ClassVar[str] = ""
    LABELS: ClassVar[tuple[str, ...]] = ()
    # Fields that may quote a user, a model or a tool. They are stored apart, so that they can be erased alone.
    CONTENT: ClassVar[tuple[str, ...]] = ("note", "messages")

    seq: int = 0
    step: int = 0
    started: int = 0  # nanoseconds since the epoch
    ended: int = 0
    span_id: str = ""
    parent_id: str = ""
    error: str = ""  # from a closed set, or an exception's class name
    note: str = ""  # one sentence for people; the only content that a span carries by default
    messages: tuple[Message, ...] = ()  # what this event puts into the context

    @property
    def title(self) -> str:
        return self.KIND

    @property
    def seconds(self) -> float:
        return (self.ended - self.started) / 1e9

    @property
    def is_judging(self) -> bool:
        """A judge's work, which is recorded with the run and is no part of what the run did or spent."""
        return False

    def split(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The event as plain data: its counts and timings, then its content."""
        facts = to_builtins(self)
        return facts, {name: facts.pop(name) for name in self.CONTENT if name in facts}


class Started(Event):
    """A segment of a run begins: the run itself, or a resumption."""

    KIND = "start"
    HAS_SPAN = False
    COUNTER = "harness_tasks_started_total"
    CONTENT = (*Event.CONTENT, "system", "guide", "tools", "constraints", *PERSONAL, "launch", "case", "history")

    trace_id: str = ""
    caller_id: str = ""  # the span that the root nests under
    model: str = ""
    provider: str = ""
    window: int = 0
    max_tokens: int = 0
    tool_tokens: int = 0
    policy: dict[str, Any] | None = None
    fingerprint: str = ""
    resumed: bool = False
    system: Message | None = None
    guide: str = ""  # the end of the system prompt, which the harness added
    tools: tuple[ToolSpec, ...] = ()
    constraints: tuple[str, ...] = ()
    user: str = ""
    tags: tuple[str, ...] = ()
    conversation: str = ""
    launch: dict[str, Any] | None = None  # the command line's settings, which never hold a key
    case: dict[str, Any] | None = None  # the suite's row, so that a fork is graded as the run was
    history: tuple[Message, ...] = ()  # the turns that the caller says came before the task
    own_instructions: bool = False  # the caller's history gave them, in place of the agent's
    shares: dict[str, float] | None = None  # if a split routed the run: the chance of each name@fingerprint
    instructed_by: str = ""  # a hash of the function that wrote the instructions for this run, if one did
    framework: str = ""  # whose spans the run was made from, if it is not ours
    may_lack_tools: bool = False  # those spans show only the tools that were called
    private: bool = False  # only this user may go on with the conversation
    guards: int = 0  # how many the task has to pass
    has_deps: bool = False
    lacks_deps: bool = False  # its tools or an earlier segment had some, and none were given

    @property
    def has_task(self) -> bool:
        """False for a resumption or a fork, which go on with an earlier one."""
        return any(message.kind == "task" for message in self.messages)

    @property
    def instructions(self) -> str:
        return self.system.text.removesuffix(self.guide) if self.system else ""


class Ended(Event):
    """The root span: one whole segment. Its totals are those of the run so far."""

    KIND = "invoke_agent"
    CONTENT = (*Event.CONTENT, "output", "detail")

    agent: str = ""
    outcome: str = ""
    reason: str = ""
    blame: str = ""
    evidence: int = 0
    counted: bool = False  # this is the run's first final ending
    resumed: bool = False
    steps: int = 0
    model_calls: int = 0
    tool_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = None
    output: str | None = None
    detail: str = ""  # the cause with the values that it rests on, if the note leaves any out
    handed_to: str = ""  # the agent that had the task at the end, if it is another

    @property
    def cause(self) -> str:
        return self.detail or self.note

    @property
    def title(self) -> str:
        return f"{self.KIND} {self.agent}"


class Stepped(Event):
    KIND = "step"
    COUNTER = "harness_steps_total"


class ModelCalled(Event):
    """One attempt, which is one HTTP request."""

    KIND = "chat"
    COUNTER = "harness_model_calls_total"
    LABELS = ("purpose", "status")
    CONTENT = (*Event.CONTENT, "prompt", "reply", "settings")

    model: str = ""
    provider: str = ""
    api: str = "chat"  # the wire that carried it
    server: str = ""
    port: int = 0
    purpose: str = ""
    status: str = ""
    http_status: int = 0
    streamed: bool = False
    temperature: float | None = None
    max_tokens: int = 0
    offers_tools: bool = False
    standalone: bool = False  # the request was `prompt` alone, without the context
    compacted: bool = False
    counted_by: str = ""
    counted_tokens: int = 0  # by our own count
    estimated_tokens: int = 0  # that count, anchored on what the provider last reported
    estimate_error: float | None = None
    fill: float = 0
    response_id: str = ""
    response_model: str = ""
    finish_reason: str = ""
    first_chunk_seconds: float = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None
    repairs: int = 0
    reasoning_mode: str = ""  # drop or require; otherwise reasoning goes back as it came
    settings: dict[str, Any] | None = None  # the rest of the request's body
    prompt: tuple[Message, ...] = ()  # sent after the context, and not kept in it
    reply: Message | None = None  # a reply that does not join the context: an aside's, or a rejected one
    cache_write_tokens: int = 0
    cache_reported: bool = False  # otherwise a `cached_tokens` of 0 means unknown
    kept_reasoning_tokens: int = 0  # the size of the reasoning that stays with the reply
    habits: tuple[str, ...] = ()  # the ways in which the history was adapted to this server
    hooked: bool = False  # a hook rewrote the request, or answered it

    @property
    def title(self) -> str:
        return f"{self.KIND} {self.model}"

    @property
    def is_judging(self) -> bool:
        return self.purpose == JUDGE


class Attached(Event):
    """An image or a PDF came with the task, or in a tool's result."""

    KIND = "attach"
    COUNTER = "harness_files_total"
    LABELS = ("source", "media_type")
    CONTENT = (*Event.CONTENT, "file", "base64")

    source: str = ""
    media_type: str = ""
    size: int = 0  # bytes
    file: Attachment | None = None
    base64: str = ""  # empty if an earlier event of the run or its conversation has the same file


class WriteBegan(Event):
    """Committed before a write tool runs, so that no resumption runs it again."""

    KIND = "write"
    HAS_SPAN = False

    tool: str = ""
    result_id: int = 0


class ToolCalled(Event):
    """One call, with all its attempts."""

    KIND = "execute_tool"
    COUNTER = "harness_tool_calls_total"
    LABELS = ("tool", "status")

    tool: str = ""
    status: str = ""
    call_id: str = ""
    result_id: int = 0
    writes: bool = False
    attempts: int = 0
    timeout_seconds: float = 0  # the limit that it ran into, if it did
    repairs: int = 0  # arguments that came in the wrong JSON type
    result_tokens: int = 0
    hook: str = ""  # one that changed, answered or refused the call
    # What agents that the tool called have spent.
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = None

    @property
    def title(self) -> str:
        return f"{self.KIND} {self.tool}"


class ReturnedLate(Event):
    """A call that had timed out gave its result after all, which the model never saw."""

    KIND = "late_result"
    COUNTER = "harness_late_results_total"
    LABELS = ("tool",)

    tool: str = ""
    call_seconds: float = 0


class Retried(Event):
    """The wait before another attempt."""

    KIND = "retry"
    COUNTER = "harness_retries_total"
    LABELS = ("target", "cause")

    target: str = ""
    cause: str = ""
    attempt: int = 0
    wait_seconds: float = 0

    @property
    def is_judging(self) -> bool:
        return self.target == JUDGE


class Warned(Event):
    KIND = "warn"
    COUNTER = "harness_warnings_total"
    LABELS = ("about",)

    about: str = ""


class Reduction(Event):
    """The context got smaller. A message of this event replaces the one with the same id."""

    trigger: str = ""  # why it ran
    tokens_before: int = 0
    tokens_after: int = 0
    dropped: tuple[int, ...] = ()


class Trimmed(Reduction):
    KIND = "context.trim"
    COUNTER = "harness_context_trims_total"
    LABELS = ("strategy",)
    CONTENT = (*Event.CONTENT, "reader")

    strategy: str = ""
    shortened: tuple[int, ...] = ()
    restored: tuple[int, ...] = ()
    reader: ToolSpec | None = None  # offered from now on, to read what was cut
    reader_tokens: int = 0


class Compressed(Reduction):
    KIND = "context.compress"
    COUNTER = "harness_context_compressions_total"
    LABELS = ("status",)

    status: str = ""


class Overflowed(Event):
    KIND = "context.overflow"
    COUNTER = "harness_context_overflows_total"
    LABELS = ("noticed_by",)

    noticed_by: str = ""
    estimated_tokens: int = 0
    window: int = 0  # what the run works with from now on


class Reminded(Event):
    KIND = "context.inject"
    COUNTER = "harness_context_injections_total"


class Reflected(Event):
    KIND = "reflect"
    COUNTER = "harness_reflections_total"
    LABELS = ("trigger", "status")

    trigger: str = ""
    status: str = ""


class Repaired(Event):
    """A reply could not be used as it came, and its sound calls were taken from it."""

    KIND = "repair"
    COUNTER = "harness_reply_repairs_total"
    LABELS = ("fault",)

    fault: str = ""


class LookedAgain(Event):
    """An answer went back to the model once. Then a call followed, or nothing did and the answer stands."""

    KIND = "second_look"
    COUNTER = "harness_second_looks_total"
    LABELS = ("trigger", "status")

    trigger: str = ""
    status: str = ""
    dropped: tuple[int, ...] = ()  # the first answer and our note, once a call has followed


class Instructed(Event):
    """A function wrote this run's instructions, which the start holds."""

    KIND = "instructions"
    COUNTER = "harness_instructions_total"
    LABELS = ("status",)

    status: str = ""
    call_seconds: float = 0


class HandedOff(Event):
    """Another agent goes on with the same context."""

    KIND = "handoff"
    COUNTER = "harness_handoffs_total"
    LABELS = ("target", "cause")
    CONTENT = (*Event.CONTENT, "start")

    source: str = ""
    target: str = ""
    cause: str = ""  # call; or kept, if it had the conversation already
    start: Started | None = None  # the target's model, instructions and tools


class Hooked(Event):
    """A hook did something to a call. One that lets a call pass leaves no record."""

    KIND = "hook"
    COUNTER = "harness_hooks_total"
    LABELS = ("target", "action")
    CONTENT = (*Event.CONTENT, "detail", "texts")

    hook: str = ""
    target: str = ""  # model or tool
    action: str = ""  # changed_request, changed_result, answered, refused or crashed
    detail: str = ""  # a tool's new arguments, or the reason for a refusal
    # By their places in the request, the texts that are sent otherwise than last time. None is a message's own.
    texts: dict[str, str | None] | None = None


class FellBack(Event):
    KIND = "fallback"
    COUNTER = "harness_fallbacks_total"
    LABELS = ("target", "remedy")

    target: str = ""  # what failed: a tool or the model
    remedy: str = ""  # a tool, an instruction or a model
    source: str = ""
    substitute: str = ""
    window: int = 0  # of the model that takes over
    max_tokens: int = 0


class Checked(Event):
    KIND = "check"
    COUNTER = "harness_checks_total"
    LABELS = ("source", "status")
    CONTENT = (*Event.CONTENT, "detail")

    source: str = ""
    status: str = ""
    check: str = ""
    version: str = ""  # of the grader's code or model
    value: float | None = None
    detail: str = ""  # the check's own words, which may quote the answer

    @property
    def is_score(self) -> bool:
        """A later verdict. A judge's error is none."""
        return self.source == "score" and self.status in ("pass", "fail")


class Decided(Event):
    """A call was held back for a person's decision, or has got it."""

    KIND = "approval"
    COUNTER = "harness_approvals_total"
    LABELS = ("tool", "status")
    CONTENT = (*Event.CONTENT, "detail")

    tool: str = ""
    status: str = ""
    result_id: int = 0
    detail: str = ""


class Edited(Event):
    """How a fork differs from its original. A message of this event replaces the one with the same id."""

    KIND = "context.edit"
    COUNTER = "harness_context_edits_total"

    edited: tuple[int, ...] = ()
    reopened: tuple[int, ...] = ()  # results whose calls run again


class Dequeued(Event):
    """A worker took the run from the queue."""

    KIND = "dequeue"
    COUNTER = "harness_dequeues_total"
    LABELS = ("cause",)

    cause: str = ""
    wait_seconds: float = 0


class Terminated(Event):
    KIND = "terminate"
    COUNTER = "harness_terminations_total"
    LABELS = ("reason", "blame")

    reason: str = ""
    blame: str = ""
    rule: str = ""  # the blame rule that applied
    evidence: int = 0  # the seq of the event that shows it
    suspects: tuple[str, ...] = ()  # if the blame is unknown


class Proved(Event):
    """Forks put the suspects of an ended run to the test. What they proved replaces the blame in the run's summary."""

    KIND = "prove"
    COUNTER = "harness_proofs_total"
    LABELS = ("status", "blame")

    status: str = ""
    blame: str = ""
    remedy: str = ""  # the kind of change that mended the run
    evidence: int = 0
    forks: int = 0


class RolledBack(Event):
    """A variant was shown to be worse than the first, and gets no more traffic. It is added to its latest run."""

    KIND = "rollback"
    COUNTER = "harness_rollbacks_total"

    fingerprint: str = ""  # the variant's own
    baseline: str = ""
    score: str = ""  # the one that showed it, unless outcomes did
    rate: float = 0
    baseline_rate: float = 0
    trials: int = 0  # conversations, and runs outside any
    baseline_trials: int = 0


EVENTS: dict[str, type[Event]] = {
    each.KIND: each for each in (*Event.__subclasses__(), *Reduction.__subclasses__()) if each is not Reduction
}
