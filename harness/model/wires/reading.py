"""Feeds a response to a wire's reader, whole or as a stream."""

import time
from collections.abc import Callable

from harness.model.failures import ModelFailure
from harness.model.runaway import RUNAWAY
from harness.model.transport import Response
from harness.model.wires.body import read_events, read_whole
from harness.model.wires.chat_reply import ReplyReader

GRACE_SECONDS = 2  # a reply may repeat itself and still end


async def feed(reader: ReplyReader, response: Response, is_watched: bool, on_first_token: Callable[[], None]) -> None:
    if "event-stream" not in response.headers.get("content-type", "").lower():
        reader.read(await read_whole(response.chunks))
        return
    due: float = 0  # when to look again at a reply that is repeating itself
    async for data in read_events(response.chunks):
        if data == b"[DONE]" and reader.ENDS_WITH_DONE:
            return
        if data == b"[DONE]":
            break
        had_begun = reader.has_begun
        reader.read(data)
        if reader.has_begun and not had_begun:
            on_first_token()
        if is_watched and not due and reader.is_running_away():
            due = time.monotonic() + GRACE_SECONDS
        elif due and time.monotonic() > due and not reader.reply.finish_reason:
            if reader.is_running_away(looks_anew=True):
                reader.reply.finish_reason = RUNAWAY
                break
            due = 0
    if not reader.reply.finish_reason:
        raise ModelFailure("incomplete", "The stream ended before the reply did.", 200)
