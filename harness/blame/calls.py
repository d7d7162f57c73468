"""What went wrong with a call, if anything."""

from harness.blame import crashes, responses
from harness.blame.findings import Trouble
from harness.blame.made_call import MadeCall
from harness_telemetry.lazy import lazy
from harness_telemetry.vocabulary import MODEL_MISTAKES, TOOL_FAULTS


class CallReview(MadeCall):
    @lazy
    def trouble(self) -> Trouble | None:
        if self.status in MODEL_MISTAKES:
            return crashes.never_ran(self)
        if self.status == "timeout":
            return crashes.timed_out(self)
        if self.status in TOOL_FAULTS:
            return crashes.crashed(self)
        if self.status in ("ok", "refused") and not self.is_rereading:
            return responses.answered(self)
        return None

    @property
    def is_rereading(self) -> bool:
        """The harness's own tool, which reads what was cut."""
        return bool(self.spec) and self.spec not in self.state.start.tools

    @property
    def has_worked(self) -> bool:
        return self.status == "ok" and not self.trouble
