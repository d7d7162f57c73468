"""What a tool's or a model's words say. Each function returns the words that say it, or nothing."""

import json
import re
from typing import Any

from harness.state.json_text import parsed as parsed

LONGEST_MESSAGE = 500  # characters; a longer text is data, whatever it mentions
LONGEST_PAGE = 20_000

_PART = (
    r"(?:service|server|system|backend|back-end|upstream|database|db|api|gateway|host|provider|network|cluster|index"
    r"|replica|node|endpoint|connection|pool|cache|storage|store|queue|feed|registry|platform|portal|dependency|link)s?"
)
_BROKEN = re.compile(
    rf"\b{_PART}\b[\w ,'()-]{{0,40}}\b(?:unavailable|not available|down|offline|unreachable|overloaded|busy|degraded"
    r"|not respond\w*|locked|corrupt\w*|crashed|exhausted|failure|failed|error|refused|reset|lost|closed|gone away)\b"
    r"|severity\W+fatal|too busy|temporarily \w+ed\b"
    r"|temporar\w+ (?:\w+ )?(?:unavailable|unable|down|disabled|offline|error|failure|problem|issue|outage|out of)"
    r"|(?:try|retry|check back)(?: \w+){0,2} (?:later|shortly|soon|in an? \w+|(?:in|after) \d+)"
    r"|\b(?:internal|unexpected|unknown|fatal|technical) (?:server )?"
    r"(?:error|exception|difficult\w+|problem|issue|fault)"
    r"|\b(?:(?:http|status|code|error|returned|responded with)\W{0,3}(?:[\d.]{3} )?(?:5\d\d|429|401))\b(?![.,]?\d)"
    r"|bad gateway|gateway time-?out|too many (?:requests|connections|clients)|rate.?limit|throttl|deadline exceeded"
    r"|\btimed? ?out\b|\boutage\b"
    r"|(?:under|for|scheduled|planned|undergoing) (?:\w+ )?maintenance|maintenance (?:mode|window)"
    r"|(?:could not|couldn't|cannot|can't|unable to|failed to) (?:connect|reach|contact|be reached|resolve host)"
    r"|something went wrong|no healthy upstream|circuit.?breaker|out of memory|no space left|disk (?:is )?full|deadlock"
    r"|\b(?:0|no|out of) credits?\b|credits? (?:\w+ )?(?:exhausted|used up|spent)|lock (?:conflict|wait)"
    r"|quota (?:\w+ )?(?:exceeded|exhausted)"
    r"|(?:token|credentials?|certificate|session|api key) (?:\w+ ){0,4}(?:expired|revoked)"
    r"|invalid (?:api key|credentials)|authentication failed|\bunauthori[sz]ed\b|having (?:trouble|problems|issues)"
    r"|traceback \(most recent|\be(?:conn\w+|timedout|hostunreach|pipe|ai again)\b|broken pipe|segmentation fault"
    r"|\b(?:connection|connect|socket|ssl|io|os|nullpointer)(?:\w*)(?:error|exception)\b"
    r"|^\W*(?:unavailable|internal|resource exhausted)\W*$|name or service not known"
    r"|(?:did|does|is) not (?:respond|answer|reply|acknowledge)"
    r"|too many open|is being (?:upgraded|migrated|rebuilt|restarted|moved to a new)"
    r"|\b(?:sign|log) ?(?:in|on)\b(?: again| to continue| required| ?\|)|session has ended|\bora-\d{4,}|\bsqlstate\b"
    r"|\bat [\w.$<>]+ ?\([\w./]+:\d+|cannot read propert|undefined (?:method|index|is not)|\bpanic:"
    r"|\b(?:api|endpoint|version|v\d)\b[\w ./]{0,40}\b(?:retired|deprecated|discontinued|sunset|decommissioned)"
    r"|(?:subscription|licen[cs]e key|trial) (?:\w+ ){0,6}(?:expired|lapsed|ended)|plan (?:\w+ ){0,3}(?:expired|ended)"
    r"|not configured|licen[cs]ed? (?:server|seats|number of)|sign in to your|no ?communication|has not reported"
    r"|read.only (?:mode|transaction|file|replica)|\bis read.only",
    re.IGNORECASE,
)
# Weaker than those: a record may say the same, so it counts only in a text that holds no data.
_EXCUSE = re.compile(
    r"\b(?:sorry|apolog\w+|inconvenien\w+|bear with|patience|(?:be|is|come|are) back|right now|at the moment|at present"
    r"|at this time|for now|currently|until further|contact (?:\w+ ){0,2}(?:support|admin\w*|it|help ?desk|vendor)"
    r"|we(?:['’]re| are| were| could| can)|our (?:team|engineers|end|side)|disabled|paused|suspended|"
    r"switched off|offline|forbidden"
    r"|back (?:soon|shortly|on|at|in|by)|access denied"
    r"|unavailable|unreachable|maintenance|(?:try|retry) again|please retry|not your|went wrong)\b",
    re.IGNORECASE,
)
_RECEIPT = re.compile(
    r"^\W*(?:ok|yes|no|true|false)\b|\b(?:done|success\w*|confirmed|(?:sav|creat|updat|record|add|book|delet|log|not)\w?ed"
    r"|sent)\b",
    re.IGNORECASE,
)
_NOT_FOUND = re.compile(
    r"not found|\bno such\b|(?:does not|doesn't|do not) exist|\bunknown (?!error)\w+|unrecogni[sz]ed|not recogni[sz]ed"
    r"|(?:non-?|un)matched"
    r"|(?:could not|couldn't|cannot|can't|unable to) (?:be )?(?:find|found|locate)"
    r"|(?:there (?:is|are)|(?:error|refused):.{0,40} ha(?:s|ve|d)) no\b|\b404\b"
    r"|^\W*(?:(?:refused|error)\W+)?(?:no (?!output)\w+|nothing\b|0 [a-z]+\(?e?s\b|0 \w+ match)"
    r"|\bno \w+ (?:found|match)",
    re.IGNORECASE,
)
_INVALID = re.compile(
    r"\binvalid\b|not (?:a )?valid|malformed|bad request|\bmust\b|\bshould be\b|\bexpect(?:s|ed)\b|\brequire[sd]?\b"
    r"|out of range|unsupported|not supported|does not match|wrong (?:format|type)|too (?:long|large|many|short|broad)"
    r"|syntax error|(?:could not|cannot) (?:convert|parse|read|understand)"
    r"|\b(?:400|422)\b|\buse \w+|\bfirst\W*$|\bneeds? (?:a|an|the)\b"
    r"|\bis not (?:an?|one of)\b",
    re.IGNORECASE,
)
_INSIDE = re.compile(
    r"\b(?:upstream|back.?end|database|config\w*|server|proxy|response|replica|subscription|environment|migration"
    r"|internal|driver|relation|column|\w+\.(?:csv|json|ya?ml|db|ini))\b",
    re.IGNORECASE,
)
# A sound request may be refused for the business's own reasons, which is nobody's fault.
_BUSINESS = re.compile(
    r"\b(?:already|insufficient|not (?:allowed|permitted|eligible|enough|possible)|(?:cannot|can't) be|policy|only"
    r"|exceeds?|sold out|out of stock|fully booked|frozen|cancell?ed|declined|denied|approval|too late|taken)\b",
    re.IGNORECASE,
)
_SYNTAX = re.compile(
    r"syntax|at position \d|unexpected (?:token|char)|unterminated|unbalanced|no such (?:column|table)", re.I
)
_DEAD = re.compile(
    r"(?<!0 )(?<!no )\b(?:aborted|failed|died|dead|crashed|killed|stalled|stuck|errored|lost|abandoned|no heartbeat)\b"
    r'(?!\W{1,4}(?:0|false|null))|\bno (?:\w+ )?workers|\b0 workers|workers[\w ]{0,12}"?[:=] ?0\b',
    re.IGNORECASE,
)
_UNREACHABLE = re.compile(r"connect|timed? ?out|unavailable|unreachable|\b(?:50[234]|429|401)\b|\bdown\b|locked", re.I)
_WAITING = re.compile(
    r"\b(?:pending|queued|running|processing|in.progress|not (?:yet )?(?:ready|finished|done|complete)|still \w+ing"
    r"|(?:prepar|build|provision|generat|render|a?wait|start|deploy)ing|under (?:way|review)"
    r"|check (?:again|back)|please wait)\b"
    r'|"(?:done|ready|finished|completed?)": ?false|\d+ ?(?:seconds?|minutes?|%) (?:left|remaining|done|complete)',
    re.IGNORECASE,
)
_LACK = re.compile(
    r"\b(?:could(?: not|n['’]t)|can(?:not|['’]t| not)|(?:un|not |\w+n['’]t )able|(?:do|did|does)(?: not|n['’]t) "
    r"(?:have|know|see|find|get|contain|include|show|list|say|mention|return|give|provide|respond|work|exist|appear)"
    r"|unavailable|not (?:available|found|shown|listed|included|provided|visible|present|sure|in the)|no longer|unknown"
    r"|no (?:\w+ )?(?:information|data|record|result|access|way|such|detail|entr|match|mention)|there (?:is|are|was) no"
    r"|nothing (?:came|found|was)|no luck|sorry|apolog"
    r"|unfortunately|failed|missing|truncated|cut off|try again|gave up|give up|is down|none\b|null\b|n/a)",
    re.IGNORECASE,
)
_ERROR_KEY = re.compile(r"(?:^|[_-])(?:err|errors?|fault|exception|failure)(?:$|[_-]?(?:message|msg|code|type))", re.I)
_CODE_KEY = re.compile(r"^(?:rc|errno|(?:result|return|status|response)?_?code|status|result|outcome)$", re.IGNORECASE)
_REMARK_KEY = re.compile(r"message|msg|^(?:note|detail|reason|info|problem|why)s?$", re.IGNORECASE)
_ERROR_START = re.compile(r"\W*(?:\w*error\b|err\b|exception|failed|failure|fatal|sorry|oops|refused:)", re.IGNORECASE)
_XML_FAULT = re.compile(r"<(?:\w+:)?(?:fault|error|exception)(?:response|report)?(?: [^<>]{0,200})?(?<!/)>", re.I)
_LOG_LINE = re.compile(
    r"^\W*(?:\d{4}-\d\d-\d\d|\d\d:\d\d|\w{3} +\d+ \d\d:|\d+\.\d+\.\d+\.\d+|\S+:\d+:)|\b(?:GET|POST) /"
)
_ENVELOPE = {"ok", "success", "status", "code", "status_code", "statuscode", "http_status", "message", "msg", "detail"}
_ENVELOPE |= {"reason", "title", "type", "retry_after", "retryable", "request_id", "body", "result", "warning", "note"}
_ENVELOPE |= {"traceid", "trace_id", "requestid", "correlationid", "correlation_id", "instance", "timestamp", "path"}


def failure_in(text: str) -> str:
    """That the tool is broken, as opposed to having found something that is."""
    return _first(_BROKEN, message_in(text).replace("_", " "))


def buried_failure_in(text: str) -> str:
    """The same anywhere in a little JSON, whatever its envelope. A record may hold such words too."""
    is_small_json = len(text) <= LONGEST_MESSAGE and isinstance(parsed(text), dict | list)
    return _first(_BROKEN, re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", text)) if is_small_json else ""


def excuse_in(text: str) -> str:
    """What a service says when it gives nothing, and does not say why."""
    return _first(_EXCUSE, message_in(text).replace("_", " "))


def receipt_in(text: str) -> str:
    """That what was asked for was done."""
    return "" if re.search(r"\b(?:not|nothing)\b|n['’]t", text[:LONGEST_MESSAGE], re.I) else _first(_RECEIPT, text)


def absence_in(text: str) -> str:
    """That what was asked for does not exist."""
    return _first(_NOT_FOUND, message_in(text).replace("_", " "))


def objection_in(text: str) -> str:
    """That the request was wrong."""
    return _first(_INVALID, message_in(text).replace("_", " ")) if is_error(text) else ""


def insides_in(text: str) -> str:
    """A part of the tool's own workings, which no request is to blame for."""
    return _first(_INSIDE, message_in(text).replace("_", " "))


def business_rule_in(text: str) -> str:
    return _first(_BUSINESS, text[:LONGEST_MESSAGE].replace("_", " "))


def syntax_error_in(text: str) -> str:
    """That a query, a pattern or an expression could not be read."""
    return _first(_SYNTAX, text[:LONGEST_MESSAGE])


def death_in(text: str) -> str:
    """That a job will never finish."""
    return _first(_DEAD, text.replace("_", " ")) if len(text) <= LONGEST_MESSAGE else ""


def unreachable_in(text: str) -> str:
    """That no request would have got through, however sound."""
    return _first(_UNREACHABLE, text[:LONGEST_MESSAGE])


def waiting_in(text: str) -> str:
    return _first(_WAITING, text.replace("_", " ")) if len(text) <= LONGEST_MESSAGE else ""


def lack_in(answer: str) -> str:
    """That the model did not get what it needed."""
    return _first(_LACK, answer[:LONGEST_PAGE])


def is_error(text: str) -> bool:
    """Whether it has the form of an error, whoever is at fault."""
    value = _unwrapped(text)
    if not isinstance(value, dict):
        is_xml_fault = text.lstrip().startswith("<") and _XML_FAULT.search(text[:2000])
        is_status = re.match(r"\W*(?:invalid|bad request|(?:http(?:/[\d.]+)? )?[45]\d\d [A-Z])", text, re.IGNORECASE)
        return bool(_ERROR_START.match(text) or is_status or is_xml_fault)
    if any(each is False for each in list(value.values())[:2]) and any(
        each and _REMARK_KEY.search(key) for key, each in value.items() if not key.startswith("note")
    ):
        return True  # as in {"booked": false, "reason": …}
    signs = [each for key, each in value.items() if _says_error(str(key), each)]
    # A number among a record's fields may be anything.
    is_record = not any(re.search("message|msg|detail|reason|title|err|body", key, re.IGNORECASE) for key in value)
    is_record &= len({key.lower() for key, each in value.items() if not _holds_nothing(each)} - _ENVELOPE) > 1
    return any(not (is_record and str(each).isdigit()) for each in signs)


def is_page(text: str) -> bool:
    return bool(re.match(r"\s*<(?:!doctype html|html|head|body|h1|title)\b", text, re.IGNORECASE))


def is_empty(text: str) -> bool:
    return text == "(no output)" or (len(text) <= LONGEST_MESSAGE and _holds_nothing(parsed(text, text)))


def is_garbled(text: str) -> bool:
    broken_off = re.match(r'\s*(?:\[\s*)?\{\s*"', text) and not text.rstrip().endswith(("}", "]"))
    *rows, last = [line.count(",") for line in text[:LONGEST_PAGE].splitlines()] or [0]
    is_a_table = len(rows) > 1 and len(set(rows)) == 1 and rows[0] > 1 and len(text) < LONGEST_PAGE
    if is_a_table and 0 < last < rows[0] and ", " not in text and "[Truncated" not in text:
        return True
    sample = text[:2000]
    unreadable = len(re.findall(r"[\ufffd\x00-\x08\x0e-\x1a\x1c-\x1f]|\\x[0-9a-f]{2}|Ã.|â€", sample))
    return bool(broken_off) or unreadable > max(len(sample) / 50, 1) or text.startswith("[object Object]")


def message_in(text: str) -> str:
    """The part of a result that speaks of the call itself. Records and lines of a log have none."""
    value = _unwrapped(text)
    if isinstance(value, dict):
        own = {key: each for key, each in value.items() if is_error(text) or not _holds_nothing(each)}
        is_message = is_error(text) or {str(key).lower() for key in own} <= _ENVELOPE
        is_message |= len(own) <= 5 and any(map(_CODE_KEY.search, own)) and any(map(_REMARK_KEY.search, own))
        return json.dumps(own, ensure_ascii=False)[:LONGEST_PAGE] if is_message else ""
    if isinstance(value, list):
        return ""
    if text.lstrip().startswith("<") and is_error(text):
        return " ".join(re.sub(r"<[^<>]{0,500}>", " ", text[:LONGEST_PAGE]).split())[:LONGEST_MESSAGE]
    if is_page(text) or text.lstrip().startswith("<?xml"):
        headings = re.findall(
            r"<(?:title|h1|h2|faultstring|message)[^<>]{0,200}>([^<]{0,200})", text[:LONGEST_PAGE], re.I
        )
        return " ".join(f"HTTP {each}" if each[:3].isdigit() else each for each in headings)
    if is_error(text) or text.startswith("Traceback"):
        return text[:LONGEST_MESSAGE]
    return text if len(text) <= LONGEST_MESSAGE and text.count("\n") < 4 and not _LOG_LINE.search(text) else ""


def _unwrapped(text: str) -> Any:
    """Some APIs give their error as a list of one."""
    value = parsed(text)
    only = value[0] if isinstance(value, list) and len(value) == 1 else None
    return only if isinstance(only, dict) and len(only) <= 4 and any(map(_ERROR_KEY.search, only)) else value


def _says_error(key: str, value: Any) -> bool:
    if key.lower() in ("ok", "success"):
        return value is False
    if re.fullmatch(r"(?:http_?)?(?:status|result(?=_?code))?_?(?:code)?", key, re.IGNORECASE):
        return bool(re.fullmatch(r"err(?:or)?|fail|unavailable|[45]\d\d", str(value), re.IGNORECASE))
    return bool(_ERROR_KEY.search(key) and value and not isinstance(value, float) and type(value) is not int)


def _holds_nothing(value: Any) -> bool:
    if isinstance(value, dict):
        padding = ("count", "total", "page", "ok", "success", "status")
        rest = [each for key, each in value.items() if key not in padding]
        return not value or (bool(rest) and all(map(_holds_nothing, rest)))
    return value in (None, "", "None", [])


def _first(pattern: re.Pattern[str], text: str) -> str:
    return found[0] if (found := pattern.search(text)) else ""
