"""Templates. Every value that one prints is escaped, and has its invisible characters spelled out."""

import re
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from harness.display.events import count, describe, duration
from harness.display.runs import local_time, seconds, status_of
from harness_telemetry.events import Event
from harness_telemetry.redaction import clean, sentence

# Controls but tab and line feed, the marks and overrides that reorder a line, and what hides text from a reader.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\U000e0000-\U000e007f]"
)


def spelled(text: str) -> str:
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], clean(text).replace("\r\n", "\n"))


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)


def _printed(value: Any) -> Any:
    return value if isinstance(value, Markup) else spelled(str(value))


def _halves(event: Event) -> tuple[str, str]:
    """An event's line as its title with the facts in brackets, and then its words."""
    line, depth = describe(event), 0
    for found in re.finditer(r"[()]|: ", line):
        if found[0] == ": " and depth <= 0:
            return line[: found.start()], line[found.end() :]
        depth += (found[0] == "(") - (found[0] == ")")
    return line, ""


def _time(nanoseconds: int) -> str:
    """With its offset, which is no abbreviation to guess at, and in a form that the filters take."""
    moment = local_time(nanoseconds)
    offset = moment.isoformat(timespec="seconds")[19:].replace("+00:00", "")
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC{offset}"


def _share(rate: float) -> str:
    """Never rounded to all or none, since one failure in a thousand is still to be seen."""
    if rate in (0, 1) or 0.01 <= rate <= 0.99:
        return f"{rate:.0%}"
    return f"{min(max(rate, 0.001), 0.999):.1%}"


def _run_url(run_id: str) -> str:
    return f"/runs/{quote(run_id, safe='')}"


_templates = Environment(
    loader=PackageLoader("harness.web"),
    autoescape=True,
    finalize=_printed,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(run_url=_run_url)
_templates.filters.update(
    count=count,
    describe=describe,
    duration=duration,
    seconds=seconds,
    sentence=sentence,
    share=_share,
    status=status_of,
    halves=_halves,
    number="{:,}".format,
    percent="{:.0%}".format,
    time=_time,
)
