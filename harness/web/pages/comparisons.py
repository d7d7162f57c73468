"""Comparisons, past and live."""

from harness.web.site import Handler

PAGES: dict[str, Handler] = {}
