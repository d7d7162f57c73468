"""The tool with which the model reads or searches a result that was capped or masked."""

import asyncio
import re
from collections.abc import Callable
from itertools import islice
from typing import Annotated

from pydantic import Field

from harness.errors import ToolError
from harness.state.transcript import Transcript
from harness.tools.declare import Tool
from harness_telemetry.messages import ToolSpec

MOST_HITS = 8

READER = ToolSpec(
    "read_result",
    "Read more of a cut tool result (by default the latest), from a character offset or around a search word.",
    {
        "type": "object",
        "properties": {"result": {"type": "integer"}, "offset": {"type": "integer"}, "search": {"type": "string"}},
    },
    idempotent=True,
)


def reader_for(transcript: Transcript, page_tokens: Callable[[], int]) -> Tool:
    async def read_result(
        result: int | None = None, offset: Annotated[int, Field(ge=0)] = 0, search: str | None = None
    ) -> str:
        number = transcript.last_shortened if result is None else result
        if transcript.past and 0 < number < transcript.next_id and number not in transcript.history:
            await asyncio.to_thread(transcript.past.read)
            transcript.complete()
        whole = transcript.history.get(number)
        if not whole or whole.role != "tool":
            latest = transcript.last_shortened
            raise ToolError(f"There is no result {result}. The latest one that was cut is result={latest}.")
        page = max(int(0.9 * page_tokens() * len(whole.text) / whole.text_tokens), 100)
        return _search(whole.text, search, offset, page) if search else _page(whole.text, offset, page)

    return Tool(read_result, description=READER.description, idempotent=True, threaded=False)


def _page(text: str, offset: int, size: int) -> str:
    if offset >= len(text):
        raise ToolError(f"The result has only {len(text)} characters.")
    end = offset + size
    return text[offset:end] + (f"\n[Go on with offset={end}, of {len(text)}.]" if end < len(text) else "\n[End.]")


def _search(text: str, word: str, offset: int, size: int) -> str:
    hits = list(islice(re.compile(re.escape(word), re.IGNORECASE).finditer(text, offset), MOST_HITS + 1))
    if not hits:
        return f"No match for {word!r}{f' after offset {offset}' if offset else ''}."
    reach = min(size // (2 * len(hits)), 200)
    lines = [
        f"[offset {hit.start()}] {text[max(hit.start() - reach, 0) : hit.end() + reach]}" for hit in hits[:MOST_HITS]
    ]
    return "\n".join(lines + [f"[More matches from offset={hit.start()}.]" for hit in hits[MOST_HITS:]])
