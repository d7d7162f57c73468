"""Reads a response's body, whole or as server-sent events, up to a limit."""

from collections.abc import AsyncIterator

from harness.model.failures import ModelFailure

MAX_RESPONSE_BYTES = 256 * 2**20  # a stream spends about 300 bytes on each token


async def read_whole(chunks: AsyncIterator[bytes]) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        _refuse_past_limit(len(body))
    return bytes(body)


async def read_events(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The data of each event. Chat servers put an event's JSON on one line, so each `data:` line is an event."""
    unfinished, size = bytearray(), 0
    async for chunk in chunks:
        size += len(chunk)
        _refuse_past_limit(size)
        unfinished += chunk
        if b"\n" in chunk:
            *lines, unfinished = unfinished.split(b"\n")
            for line in lines:
                if data := _data(line):
                    yield data
    if data := _data(unfinished):
        yield data


def _data(line: bytearray) -> bytes:
    field, _, value = bytes(line).partition(b":")
    if field == b"error":  # llama.cpp
        return b'{"error":%b}' % value
    return value.strip() if field == b"data" else b""


def _refuse_past_limit(size: int) -> None:
    if size > MAX_RESPONSE_BYTES:
        raise ModelFailure("incomplete", f"The response is larger than {MAX_RESPONSE_BYTES >> 20} MB.", 200)
