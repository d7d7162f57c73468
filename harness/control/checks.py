"""Checks an answer, and sends it back a bounded number of times."""

from collections.abc import Sequence

from harness.control.graders import PASS, Grader, Submission, Verdict
from harness.model.tokens import Counter
from harness.state import State
from harness.variant import Variant
from harness_telemetry.events import Checked
from harness_telemetry.recorder import Recorder
from harness_telemetry.redaction import clean


async def _used_a_tool(submission: Submission) -> Verdict:
    used = any(each.attempts for step in submission.state.progress.steps for each in step.results.values())
    return PASS if used else Verdict("fail", "It was given without using a tool. Call a tool first.")


REQUIRE_TOOL = Grader("require_tool", "require_tool", _used_a_tool)


async def first_failed_check(
    submission: Submission, graders: Sequence[Grader], variant: Variant, recorder: Recorder, counter: Counter
) -> Checked | None:
    """If the event has a message, the answer went back to the model."""
    state = submission.state
    for grader in (REQUIRE_TOOL, *graders) if variant.require_tool and state.start.tools else graders:
        with recorder.scope(Checked(source=grader.source, check=grader.name)) as event:
            verdict = await grader.grade(submission)
            event.status, event.detail = verdict.status, clean(verdict.reason)
            if verdict.status == "fail":
                event.error, event.note = "check_failed", f"The answer failed the check {grader.name}."
                if _may_try_again(state, variant, grader):
                    text = f"[Your answer was not accepted. {event.detail[:4000]}\nTry again.]"
                    event.messages = (counter.note(text, state),)
                return event
    return None


def _may_try_again(state: State, variant: Variant, grader: Grader) -> bool:
    failed = state.progress.failed_checks
    if grader.source == "grade" or len(state.progress.steps) >= variant.max_steps:
        return False
    nudges = sum(each.source == "require_tool" for each in failed)
    return not nudges if grader.source == "require_tool" else len(failed) - nudges < variant.check_retries
