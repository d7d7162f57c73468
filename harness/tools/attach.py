"""Records the files of a task or a result. Messages only refer to them, so each is stored once."""

from collections.abc import Sequence

from msgspec.structs import replace

from harness.attachments import File
from harness.state.transcript import Transcript
from harness_telemetry.events import Attached
from harness_telemetry.messages import Message
from harness_telemetry.recorder import Recorder


def with_files(message: Message, files: Sequence[File]) -> Message:
    if not files:
        return message
    attachments = tuple(each.attachment for each in files)
    return replace(message, files=attachments, tokens=message.tokens + sum(each.tokens for each in attachments))


def attach(files: Sequence[File], source: str, transcript: Transcript, recorder: Recorder) -> None:
    for file in files:
        known, data = file.attachment, "" if file.attachment.digest in transcript.files else file.base64
        recorder.record(
            Attached(source=source, media_type=known.media_type, size=len(file.data), file=known, base64=data)
        )
