"""Takes OTLP over HTTP, at /v1/traces."""

import logging
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from harness.analysis.foreign.intake import Full, Intake
from harness.web.server import listening
from harness_telemetry.journal import Journal, JournalError
from harness_telemetry.otlp.decode import acceptance, refusal, spans_in
from harness_telemetry.redaction import guard_environment, sentence

LARGEST_REQUEST = 32_000_000  # bytes, packed or unpacked
MOST_AT_ONCE = 16
PROTOBUF, JSON = "application/x-protobuf", "application/json"

logger = logging.getLogger("harness")


@contextmanager
def receiving(journal: Journal, host: str, port: int) -> Iterator[str]:
    """Serves from a thread, and yields the address to export to."""
    guard_environment()
    intake, stopping = Intake(journal), threading.Event()
    application = Starlette(routes=[Route("/v1/traces", _Receiver(intake).traces, methods=["POST"])])
    settling = threading.Thread(target=_keep_settling, args=(intake, stopping), name="harness-intake", daemon=True)
    with listening(application, "receiver", host, port, ("POST",)) as url:
        settling.start()
        try:
            yield f"{url}/v1/traces"
        finally:
            stopping.set()
            settling.join(2)


def _keep_settling(intake: Intake, stopping: threading.Event) -> None:
    pause: float = 0
    while not stopping.wait(pause):
        try:
            pause = 0.001 if intake.settle() else 0.2
        except JournalError as error:
            logger.warning("harness: received spans are waiting for the journal. %s", error)
            pause = 5


class _Receiver:
    def __init__(self, intake: Intake) -> None:
        self._intake, self._under_way = intake, 0
        self._one_at_a_time = threading.Lock()  # a request takes many times its size while it is decoded

    async def traces(self, request: Request) -> Response:
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        is_json, self._under_way = kind == JSON, self._under_way + 1
        try:
            # No other site's page can send these types without the browser asking first.
            if kind not in (PROTOBUF, JSON):
                raise HTTPException(415, f"The content's type must be {PROTOBUF} or {JSON}.")
            if self._under_way > MOST_AT_ONCE:
                raise HTTPException(429, "Too many requests are under way.")
            rejected, why = await run_in_threadpool(self._take, await _body(request), is_json)
            return Response(acceptance(rejected, why, is_json), media_type=kind)
        except HTTPException as error:
            headers = {"Retry-After": "2"} if error.status_code in (429, 503) else {}
            return Response(
                refusal(sentence(error.detail), is_json), error.status_code, headers, JSON if is_json else PROTOBUF
            )
        finally:
            self._under_way -= 1

    def _take(self, body: bytes, is_json: bool) -> tuple[int, str]:
        try:
            with self._one_at_a_time:
                return self._intake.take(spans_in(body, is_json))
        except (ValueError, RecursionError) as error:
            raise HTTPException(400, f"That is no export of spans: {error}.") from None
        except (Full, JournalError) as error:
            raise HTTPException(429 if isinstance(error, Full) else 503, str(error)) from None


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"A request may have at most {LARGEST_REQUEST // 10**6} MB, unpacked too.")
    encoding, length = (
        request.headers.get("content-encoding", "identity").lower(),
        request.headers.get("content-length", ""),
    )
    if encoding not in ("identity", "gzip", "deflate"):
        raise HTTPException(415, "The content's encoding must be gzip, or none.")
    if length.isdecimal() and int(length) > LARGEST_REQUEST:
        raise too_large
    unpacker, body, received = zlib.decompressobj(zlib.MAX_WBITS | 32), bytearray(), 0
    try:
        async for chunk in request.stream():
            body += chunk if encoding == "identity" else unpacker.decompress(chunk, LARGEST_REQUEST + 1 - len(body))
            if max(len(body), received := received + len(chunk)) > LARGEST_REQUEST:
                raise too_large
    except (zlib.error, ClientDisconnect):
        raise HTTPException(400, "The request's body is damaged.") from None
    if encoding != "identity" and (not unpacker.eof or unpacker.unused_data):
        raise HTTPException(400, "The request's body is not one whole gzip stream.")
    return bytes(body)
