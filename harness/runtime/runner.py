"""One segment of a run, from its start or resumption to its one termination."""

import asyncio
import logging
from contextlib import AsyncExitStack
from copy import copy
from dataclasses import replace
from functools import lru_cache, partial

from harness.control import ending
from harness.control.ending import Ending
from harness.hooks import HookCrash
from harness.model.tokenizer import counter_for
from harness.model.tokens import Counter
from harness.result import Result, pending_in
from harness.runtime.config import AgentConfig
from harness.runtime.deps import typed
from harness.runtime.handoffs import Handoffs, instructed_start, with_mcp_tools
from harness.runtime.history import numbered
from harness.runtime.instructions import InstructionsFailed
from harness.runtime.job import Job
from harness.runtime.listener import Listener
from harness.runtime.loop import Loop
from harness.runtime.start import JOURNAL_SECONDS, StartingPoint, start_run
from harness.state import State
from harness.tools.attach import attach, with_files
from harness.tools.context import ActiveCall
from harness.tools.mcp.toolbox import StartFailure, Toolbox
from harness_telemetry.events import Ended, Event, ModelCalled, Started, Terminated, Warned
from harness_telemetry.journal import JournalError
from harness_telemetry.recorder import Recorder
from harness_telemetry.redaction import identifier
from harness_telemetry.vocabulary import Blame, Outcome, Reason

MOST_TOOLS = 128

logger = logging.getLogger("harness")


async def run_job(config: AgentConfig, job: Job, start: StartingPoint | None = None) -> Result:
    # Servers stop after the ending is recorded, which one that is slow to stop must not put at risk.
    async with AsyncExitStack() as toolboxes, Listener(job.on_event, config.sinks) as listener:
        try:
            job.deps = typed(job.deps, config.deps_type)
            config, counter = config.graded(job.case), (start and start.counter) or await counter_for(config.model)
        except BaseException:
            if start and start.log:
                start.log.release()
            raise
        start = start or await start_run(config, job)
        state = start.state
        fold = partial(_fold_and_charge, state, job.caller) if job.caller else state.fold
        on_event = listener.under(start.labels)
        recorder = Recorder(config.sinks, job.run_id, start.labels, start.log, fold, on_event, start.follows)
        interruption: BaseException | None = None
        new_toolbox, loop = partial(_new_toolbox, toolboxes), None
        with recorder.scope(Ended(agent=config.name, resumed=start.resumed)) as root:
            try:
                written = None
                try:
                    config = await with_mcp_tools(config, new_toolbox()) if config.mcp_servers else config
                    if config.instructions_of and job.instructions is None:
                        written = await instructed_start(config, job, state, counter)
                finally:
                    _record_start(config, job, start, recorder, counter, root, written[0] if written else None)
                if written:
                    recorder.record(written[1])
                    if written[1].error:
                        raise InstructionsFailed(written[1].note)
                loop = Loop(Handoffs(config, job, state, recorder, counter, new_toolbox))
                end = await loop.run()
            except Exception as error:
                end = _broken(job, error)
            except (asyncio.CancelledError, KeyboardInterrupt, SystemExit) as error:
                end, interruption = ending.CANCELLED, error
            if loop and loop.config.name != config.name:
                config, root.handed_to = loop.config, loop.config.name
            recorder.record(describe_end(end, state, root))
            root.counted = job.is_final(end) and not state.counted and end.outcome != Outcome.PAUSED
        allowed = 0 if interruption else config.variant.deadline_seconds
        await _wait_for_journal(
            recorder, job, None if allowed is None else max(allowed - root.seconds, JOURNAL_SECONDS)
        )
        if interruption:
            raise interruption
        result = result_of(config, job.run_id, recorder.trace_id, root)
        result = replace(result, pending=pending_in(state)) if end.outcome == Outcome.PAUSED else result
        state.drop_unadmitted_task()  # since an app gives the result's messages to its next run
        return result._with(state.transcript)


async def _wait_for_journal(recorder: Recorder, job: Job, seconds: float | None) -> None:
    try:
        async with asyncio.timeout(seconds):
            await recorder.committed()
    except JournalError:
        pass  # it is counted as lost telemetry, and the answer is still good
    except TimeoutError:
        logger.warning("harness: run %s is not in the journal yet, which is locked or silent.", job.run_id)


def result_of(config: AgentConfig | None, run_id: str, trace_id: str, ended: Ended) -> Result:
    result = Result.of(run_id, trace_id, ended)
    if config and config.output and result.reason in (Reason.ANSWERED, Reason.CHECK_ERROR):
        return replace(result, output=config.output.parse(result.output))
    return result


def _fold_and_charge(state: State, caller: ActiveCall, event: Event) -> None:
    state.fold(event)
    if isinstance(event, ModelCalled):
        for account in caller.accounts:
            account.add(event)


def _new_toolbox(toolboxes: AsyncExitStack) -> Toolbox:
    toolboxes.push_async_callback((toolbox := Toolbox()).aclose)
    return toolbox


def _broken(job: Job, error: Exception) -> Ending:
    if isinstance(error, StartFailure):
        return ending.broken(Blame.TOOL, "mcp_server_failed", str(error))
    if isinstance(error, HookCrash | InstructionsFailed):
        rule = "hook_failed" if isinstance(error, HookCrash) else "instructions_failed"
        return ending.broken(Blame.HARNESS, rule, str(error))
    if isinstance(error, JournalError):
        return ending.broken(Blame.SYSTEM, "journal_failed", str(error))
    logger.exception("harness: run %s met a bug in the harness", job.run_id)
    return ending.broken(Blame.HARNESS, "bug", f"The harness itself failed with {type(error).__name__}.")


def _record_start(
    config: AgentConfig,
    job: Job,
    start: StartingPoint,
    recorder: Recorder,
    counter: Counter,
    root: Ended,
    own: Started | None,
) -> None:
    event = own or (config.start(counter) if job.instructions is None else config.start_with(job.instructions, counter))
    earlier, users = start.state.start, start.state.users - {""}
    if not (own or start.has_new_task) and job.instructions is not None:
        event.instructed_by = start.state.first_start.instructed_by
    event.private, event.guards, event.has_deps = job.private, len(config.guards), job.deps is not None
    had_deps = not start.has_new_task and (earlier.has_deps or earlier.lacks_deps)
    event.lacks_deps = job.deps is None and bool(had_deps or config.deps_type)
    event.trace_id, event.caller_id, event.resumed = recorder.trace_id, root.parent_id, start.resumed
    event.user, event.tags, event.conversation = job.user, job.tags, job.conversation
    event.launch, event.case, event.shares = job.launch, job.case, job.shares
    if start.has_new_task:
        first_id = start.state.transcript.id_of_next_task
        event.history = numbered(job.history, first_id, counter)
        task = counter.new_message("user", job.task, id=first_id + len(event.history), kind="task")
        event.messages = (with_files(task, job.files),)
    recorder.record(event)
    attach(job.files if start.has_new_task else (), "task", start.state.transcript, recorder)
    if len(users) == 1 and job.conversation and job.user and identifier(job.user) not in users:
        note = "A second user joined a conversation, and is shown what the first one said. private=True forbids that."
        recorder.record(Warned(about="shared", note=note))
        logger.warning("harness: run %s: %s", job.run_id, note)
    if len(event.tools) > MOST_TOOLS:
        note = f"The model is offered {len(event.tools)} tools. OpenAI and Groq refuse more than {MOST_TOOLS}."
        recorder.record(Warned(about="tools", note=note))
        _warn_once(note)
    if start.first_event:
        recorder.record(copy(start.first_event))


@lru_cache(maxsize=100)
def _warn_once(note: str) -> None:
    logger.warning("harness: %s", note)


def describe_end(end: Ending, state: State, root: Ended) -> Terminated:
    """Fills the root in, and gives the verdict."""
    error = end.reason.value if end.outcome in (Outcome.PARTIAL, Outcome.FAILURE) else ""
    reason, blame = end.reason.value, end.blame.value
    verdict = Terminated(reason=reason, blame=blame, rule=end.rule, evidence=end.evidence, note=end.cause)
    verdict.suspects = tuple(each.value for each in end.suspects)
    root.outcome, root.reason, root.blame, root.evidence = end.outcome.value, reason, blame, end.evidence
    root.error, root.note, root.detail, root.output = error, end.cause, end.detail, end.output
    root.steps = len(state.progress.steps)
    for name in state.usage.__slots__:
        setattr(root, name, getattr(state.usage, name))
    return verdict
