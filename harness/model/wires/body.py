"""Reads a response's body, whole or as server-sent events, up to a limit."""

import json
from codecs import BOM_UTF8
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
    """The data of each event. Some servers leave out the blank line between two events."""
    data: list[bytes] = []
    async for line in _lines(chunks):
        field, _, value = line.removeprefix(BOM_UTF8).partition(b":")
        value = value.strip()
        if field == b"error":  # llama.cpp
            field, value = b"data", b'{"error":%b}' % value
        has_data = field == b"data" and value
        if data and (not line.strip() or (has_data and len(data) == 1 and _is_json(data[0]))):
            yield b"\n".join(data)
            data = []
        if has_data and value == b"[DONE]" and not data:
            yield value
        elif has_data:
            data.append(value)
    if data:
        yield b"\n".join(data)


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A line ends with LF, CR or both, and a chunk may end between the two."""
    unfinished, size, after_cr = bytearray(), 0, False
    async for chunk in chunks:
        size += len(chunk)
        _refuse_past_limit(size)
        for part in chunk.splitlines(keepends=True):
            if not (after_cr and part == b"\n"):
                unfinished += part
                if part.endswith((b"\n", b"\r")):
                    yield bytes(unfinished).rstrip(b"\r\n")
                    unfinished.clear()
            after_cr = part.endswith(b"\r")
    yield bytes(unfinished)


def _is_json(data: bytes) -> bool:
    try:
        json.loads(data)
    except (ValueError, RecursionError):
        return False
    return True


def _refuse_past_limit(size: int) -> None:
    if size > MAX_RESPONSE_BYTES:
        raise ModelFailure("incomplete", f"The response is larger than {MAX_RESPONSE_BYTES >> 20} MB.", 200)
