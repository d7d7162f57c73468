"""What is wrong with a result that looks like data, by its own word or against the call that it answers."""

import re
from collections.abc import Sequence
from typing import Any

from harness.blame import reading
from harness.blame.arguments import Argument, is_named
from harness.blame.findings import quoted
from harness.blame.terms import LONGEST_READ, alike, days_in, fields, pattern_of, plain, shape

_NEXT = re.compile(r"^next(?:_?(?:page|cursor|offset|token|page_?token))?$|^cursor_?next$", re.IGNORECASE)
_MORE = re.compile(r"^(?:has_?)?(?:more|next_?page)$", re.IGNORECASE)
_FLAG = re.compile(r"^(?:is_?)?(?:stale|partial|degraded|incomplete|timed_?out)(?:_?(?:results?|data))?$", re.I)
_REMARK = re.compile(r"^_?(?:warnings?|notice|meta|_shards)$", re.IGNORECASE)
_JUNK = re.compile(
    r"#(?:REF!|N/A|VALUE!|DIV/0!|NAME\?)|\bNaN\b|\bundefined\b|(?<![\w-])-99{2,}\b"
    r"|\b(?:42949\d{5}|21474\d{5})\b|\b(?:1970-01-\d\d|(?:0001|1900)-01-01)|\b0000-00-00|-3276\.?8\b|\b6553\.?5\b"
)
_UNFILLED = re.compile(r"\{\{[\w .|]{1,60}\}\}|\$\{[\w.]{1,60}\}|%\(\w{1,60}\)s|<\w+ object at 0x|\[object Object\]")
_ADMISSION = re.compile(
    r"\b(?:stale|partial|incomplete|out of date|outdated|exceeded|blocked|cached (?:copy|data|value))", re.I
)


def flaw_in(text: str, arguments: Sequence[Argument], writes: bool) -> str:
    """A clause that follows the tool's name."""
    value = reading.parsed(text)
    record = value if isinstance(value, dict) else {}
    of_its_own = _admits(text, record) or _holds_junk(text) or _miscounts(record)
    return (
        of_its_own
        or _stands_still(text, arguments)
        or _strays(text, arguments)
        or (writes and _misdates(text, arguments))
        or ""
    )


def is_paging(name: str) -> bool:
    return bool(re.search(r"limit|page|offset|size|max|top|count$|cursor|start|after|^[kn]$", name, re.IGNORECASE))


def next_page_in(text: str) -> str:
    """The field that says that there is more."""
    found = (
        key
        for key, value in fields(text)
        if (_NEXT.search(key) and value.lower() not in ("", "false", "0", "none", "null"))
        or (_MORE.search(key) and value.lower() == "true")
    )
    page = re.search(
        r"\bpage\W{1,4}(\d{1,6})(?: of |/|.{0,80}?\b\w*(?:pages|page_count|last_page)\W{1,4})(\d{1,6})",
        text[-2000:] + text[:2000],
        re.I,
    )
    return next(found, "") or (f"page {page[1]} of {page[2]}" if page and int(page[1]) < int(page[2]) else "")


def _admits(text: str, record: dict[str, Any]) -> str:
    remarks = [str(value) for key, value in record.items() if value and _REMARK.search(key)]
    remarks += re.findall(r"(?im)^\W?(?:warning|note|notice)\W+(.{1,300})", text[:2000] + "\n" + text[-500:])
    if said := next((each for each in remarks if _ADMISSION.search(each) or reading.failure_in(each)), ""):
        return f'warned "{quoted(said)}"'
    flags = (key for key, value in record.items() if value is True and _FLAG.search(key))
    return next((f"marked its result as {quoted(each)}" for each in flags), "")


def _holds_junk(text: str) -> str:
    junk = _UNFILLED.search(text[: reading.LONGEST_PAGE]) or (_JUNK.search(text) if len(text) <= 2000 else None)
    return f"gave {quoted(junk[0])} in place of a value" if junk else ""


def _misdates(text: str, arguments: Sequence[Argument]) -> str:
    """A write's receipt has one date, which is not the one that it was given."""
    asked, told = days_in(" ".join(each.value for each in arguments)), days_in(text[:2000])
    if (
        len(asked) == len(told) == 1
        and asked.keys() != told.keys()
        and not re.search(r"due|expir|until|creat|deliver\w* by", text)
    ):
        return f"was given {quoted(*asked.values())} and confirmed {quoted(*told.values())}"
    return ""


def _miscounts(record: dict[str, Any]) -> str:
    lists = [each for each in record.values() if isinstance(each, list)]
    count = record.get("count", record.get("total_count", record.get("total")))
    is_paged = any(re.search("page|offset|next|more|cursor", key, re.IGNORECASE) for key in record)
    is_short = len(lists) == 1 and type(count) is int and len(lists[0]) < count and ("count" in record or not lists[0])
    return f"counted {quoted(count)} items and gave {len(lists[0])}" if is_short and not is_paged else ""


def _stands_still(text: str, arguments: Sequence[Argument]) -> str:
    given = {each.value for each in arguments if re.search("cursor|page$|offset|token|after|next", each.name, re.I)}
    asked = next((each.value for each in arguments if each.name in ("page", "offset")), None)
    if (
        (told := [value for key, value in fields(text) if key in ("page", "offset")])
        and asked
        and told != [asked]
        and len(told) == 1
    ):
        return f"was asked for page {quoted(asked)} and gave page {quoted(told[0])}"
    same = (value for key, value in fields(text) if _NEXT.search(key) and value and value in given) if given else ()
    return next((f"gave {quoted(each)} as the next page of that very page" for each in same), "")


def _strays(text: str, arguments: Sequence[Argument]) -> str:
    """One record, which bears another id, date or amount than was asked for."""
    codes = (each for each in arguments if each.is_identifier or re.fullmatch(r"[A-Z]{4,}|[A-Z]\d?", each.value))
    for asked in (each for each in codes if not is_paging(each.name)):
        borne = {plain(value): value for key, value in fields(text) if value and is_named(key, asked.name)}
        if not borne and (prefix := re.match(r"[a-z]+\W", asked.value.lower())) and len(text) <= 2000:
            borne = {each: each.upper() for each in alike(text, asked.value) if each.startswith(prefix[0])}
        if len(borne) == 1 and not pattern_of(asked.value).search(text[:LONGEST_READ]):
            [other] = borne.values()
            if shape(other) == shape(asked.value):
                return f"was asked about {quoted(asked.value)} and answered about {quoted(other)}"
    return ""
