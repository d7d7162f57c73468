"""Reads a posted form, unless another site's page sent it."""

import hmac
from urllib.parse import parse_qsl

from starlette.datastructures import Headers, ImmutableMultiDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

LARGEST_FORM = 2_000_000  # bytes; the longest comment can take 1.2 MB once it is percent-encoded
MOST_FIELDS = 1000
_ENCODING = "application/x-www-form-urlencoded"

Form = ImmutableMultiDict[str, str]


async def read_form(request: Request) -> Form:
    if _is_from_elsewhere(request.headers):
        raise HTTPException(403, "That form came from another site, so nothing was recorded.")
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != _ENCODING:
        raise HTTPException(415, f"A form's type must be {_ENCODING}.")
    too_large = HTTPException(413, f"A form can have at most {LARGEST_FORM // 10**6} MB, so nothing was recorded.")
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > LARGEST_FORM:
                raise too_large
        fields = parse_qsl(body.decode(), errors="strict", max_num_fields=MOST_FIELDS)
    except (ValueError, ClientDisconnect):
        raise HTTPException(400, f"A form must be whole, in UTF-8, and of at most {MOST_FIELDS:,} fields.") from None
    return ImmutableMultiDict([(name, value.replace("\r\n", "\n")) for name, value in fields])


def require_token(form: Form, token: str) -> None:
    """No other site can read a page of the viewer, so none can know the token."""
    if not hmac.compare_digest(form.get("token", "").encode(), token.encode()):
        raise HTTPException(403, "Nothing was recorded: the form is not from this start of the viewer. Send it again.")


def _is_from_elsewhere(headers: Headers) -> bool:
    """Browsers send Sec-Fetch-Site only to loopback and over HTTPS. Another port is "same-site", and not ours."""
    if site := headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2].lower() != headers.get("host", "").lower()
