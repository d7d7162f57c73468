"""Checks an answer, and sends it back a bounded number of times."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.control.graders import PASS, Grader, Submission, Verdict
from harness.model.tokens import Counter
from harness.state import State
from harness.variant import Variant
from harness_telemetry.events import Checked
from harness_telemetry.recorder import Recorder
from harness_telemetry.redaction import clean
from harness_telemetry.vocabulary import MODEL_MISTAKES


async def _used_a_tool(submission: Submission) -> Verdict:
    used = any(each.status not in (*MODEL_MISTAKES, "denied", "skipped") for each in submission.run.calls)
    return PASS if used else Verdict("fail", "It was given without using a tool. Call a tool first.")


REQUIRE_TOOL = Grader("require_tool", "require_tool", _used_a_tool)


@dataclass(slots=True)
class Checker:
    state: State
    variant: Variant
    recorder: Recorder
    counter: Counter

    async def objection(self, submission: Submission, graders: Sequence[Grader]) -> Checked | None:
        """The first failure, or else the first error. If it has a message, the answer went back to the model."""
        errors = []
        for grader in graders:
            with self.recorder.scope(Checked(source=grader.source, check=grader.name, version=grader.version)) as event:
                verdict = await grader.grade(submission)
                event.detail, event.value = clean(verdict.reason), verdict.value
                settle(event, verdict.status)
                if verdict.status == "error":
                    errors.append(event)
                elif verdict.status == "fail":
                    if _may_try_again(self.state, self.variant, grader):
                        text = f"[Your answer was not accepted. {event.detail[:4000]}\nTry again.]"
                        event.messages = (self.counter.note(text, self.state),)
                    return event
        return next(iter(errors), None)


def settle(event: Checked, status: str) -> None:
    event.status = status
    if status not in ("error", "fail"):
        return
    from harness.blame.rejections import named, rejected  # here, since blame's patterns are slow to compile

    if status == "error":
        event.error, event.note = "check_error", _sentence(f"{named(event)} could not grade the answer")
    else:
        event.error, event.note = "check_failed", _sentence(rejected(event))


def _sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def _may_try_again(state: State, variant: Variant, grader: Grader) -> bool:
    failed = state.progress.failed_checks
    if grader.source == "grade" or len(state.progress.steps) >= variant.max_steps:
        return False
    nudges = sum(each.source == "require_tool" for each in failed)
    return not nudges if grader.source == "require_tool" else len(failed) - nudges < variant.check_retries
