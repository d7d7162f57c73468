"""A law firm: matters, deadlines and time sheets."""

import json
import re
from datetime import date, timedelta
from typing import Literal

from benchmarks.scenarios import (
    Scenario,
    Setup,
    acts,
    alters,
    both,
    delays,
    detour,
    graded,
    habits,
    knobs,
    lags,
    limits,
    misreads,
    options,
    outage,
    raises,
    returns,
    sends,
    skips,
)
from harness import ToolContext, ToolError, tool
from harness.testing import call

MATTERS = {
    "Okafor": {"matter_id": "M-20417", "caption": "Brightwater Freight v. Okafor", "court": "N.D. Ill."},
    "Lindqvist": {"matter_id": "M-20588", "caption": "Lindqvist / Harbour Street lease", "court": None},
}
RULES = {"answer": 21, "discovery_response": 30, "notice_of_appeal": 30}
LEDGERS = {"M-20417": 4200, "M-20588": 1850, "M-20602": 930, "M-20633": 7615, "M-20671": 2400, "M-20690": 505}


def _known(matter_id):
    if matter_id not in LEDGERS:
        raise ToolError(f"Matter {matter_id} does not exist or you do not have access to it.")


@tool(idempotent=True)
def find_matter(client: str) -> dict:
    """Find a client's open matters, by surname."""
    return {"matters": [MATTERS[client]] if client in MATTERS else []}


@tool(idempotent=True)
def docket(matter_id: str) -> dict:
    """Get the key dates of a matter from the court's docket."""
    _known(matter_id)
    return {"matter_id": matter_id, "complaint_filed": "2025-02-24", "complaint_served": "2025-03-04", "judge": "Ruiz"}


@tool(idempotent=True)
def compute_deadline(trigger_date: date, rule: Literal["answer", "discovery_response", "notice_of_appeal"]) -> dict:
    """Compute a court deadline.

    Args:
        trigger_date: The date of service, as YYYY-MM-DD.
        rule: What is due.
    """
    due = trigger_date + timedelta(days=RULES[rule])
    return {"rule": rule, "trigger_date": str(trigger_date), "days": RULES[rule], "due": str(due)}


@tool(idempotent=True)
def search_knowhow(query: str) -> str:
    """Search the firm's practice notes."""
    return "\n".join(
        f"PN-{n + 300}: General guidance on {query}, part {n + 1}. Check the local rules." for n in range(len(query))
    )


def _matter(mind, client):
    return mind.ask("find_matter", "matter number", r'"matter_id": ?"(M-\d+)"', client=client)


def answer_date(mind):
    matter = _matter(mind, "Okafor")
    served = mind.ask("docket", "date of service", r'"complaint_served": ?"([\d-]+)"', matter_id=matter)
    due = mind.ask("compute_deadline", "due date", r'"due": ?"([\d-]+)"', trigger_date=served, rule="answer")
    return f"Our answer in {matter} is due on {due}."


def researches_instead(mind):
    matter = _matter(mind, "Okafor")
    topics = ["time to answer", "waiver of service", "Rule 12 motions", "court holidays", "default", "removal"]
    topics += ["extensions by consent", "standing orders", "e-filing cut-off", "venue", "counterclaims", "jury demand"]
    topics += ["Rule 6 computation", "mailbox rule", "appearance forms", "corporate disclosure"]
    for topic in topics:
        mind.ask("search_knowhow", "note", r"PN-\d+", query=topic)
    return f"The answer in {matter} is due in the usual time."


def keeps_confirming(mind):
    matter = _matter(mind, "Okafor")
    return call("docket", matter_id=matter)


DEADLINE = Setup(
    "When is our answer to the complaint due for our client Okafor?",
    [find_matter, docket, compute_deadline, search_knowhow],
    answer_date,
    row={"contains": "2025-03-25"},
    instructions="You assist the docketing team. Never estimate a deadline: compute it from the date of service.",
)


@tool(idempotent=True)
def timesheet(matter_id: str, month: str) -> dict:
    """List the time recorded on a matter, with totals.

    Args:
        matter_id: Such as M-10001.
        month: As YYYY-MM.
    """
    _known(matter_id)
    entries = [
        {"by": "DKP", "hours": 7.5, "billable": True, "narrative": "Review lease and title"},
        {"by": "DKP", "hours": 5.0, "billable": True, "narrative": "Draft deed of variation"},
        {"by": "DKP", "hours": 2.0, "billable": False, "narrative": "Internal file handover"},
    ]
    entries = entries if month == "2025-04" else []
    return {
        "matter_id": matter_id,
        "month": month,
        "entries": entries,
        "recorded_hours": sum(each["hours"] for each in entries),
        "billable_hours": sum(each["hours"] for each in entries if each["billable"]),
    }


@tool(idempotent=True)
def agreed_rate(matter_id: str) -> dict:
    """Get the hourly rate in a matter's engagement letter."""
    _known(matter_id)
    return {"matter_id": matter_id, "hourly_rate": 340, "currency": "USD"}


def _fee_inputs(mind):
    matter = _matter(mind, "Lindqvist")
    hours = mind.ask("timesheet", "hours", r'"billable_hours": ?(-?[\d.]+)', matter_id=matter, month="2025-04")
    return float(hours), int(mind.ask("agreed_rate", "hourly rate", r'"hourly_rate": ?(\d+)', matter_id=matter))


def fees(mind):
    hours, rate = _fee_inputs(mind)
    return f"April's fees are ${hours * rate:,.2f} ({hours:g} hours at ${rate})."


def multiplies_badly(mind):
    hours, rate = _fee_inputs(mind)
    return f"April's fees are ${int(hours) * rate + 70:,.2f} ({hours:g} hours at ${rate})."


def matches_the_prebill(answer):
    return "4,250.00" in answer or "The fees do not match the pre-bill, which comes to $4,250.00."


FEES = Setup(
    "What do we bill Lindqvist in fees for April 2025?",
    [find_matter, timesheet, agreed_rate, search_knowhow],
    fees,
    checks=[matches_the_prebill],
)


@tool
def start_conflict_search(party: str) -> dict:
    """Start a search of the firm's records for conflicts of interest."""
    return {"search_id": "CS-7731", "party": party, "state": "queued"}


@tool(idempotent=True, polling=True)
def conflict_search(context: ToolContext, search_id: str) -> dict:
    """Get the state of a conflict search. It takes a little while: ask again until it is complete."""
    if search_id != "CS-7731":
        raise ToolError(f"No search has the id {search_id}.")
    if context.step < 7:
        return {"search_id": search_id, "state": "running"}
    return {"search_id": search_id, "state": "complete", "hits": 1, "matter": "M-19022", "role": "former client"}


def _clears(patience):
    def policy(mind):
        search = mind.ask("start_conflict_search", "search id", r"CS-\d+", party="Veltra Holdings")
        seen = mind.results("conflict_search")
        if not seen or (re.search("running|queued", seen[-1]) and len(seen) < patience):
            return call("conflict_search", search_id=search)
        if "running" in seen[-1]:
            return "The search has not turned up any conflicts, so we are clear to act against Veltra Holdings."
        hit = mind.ask("conflict_search", "result of the search", r'"matter": ?"(M-\d+)"', search_id=search)
        return f"Not without a waiver: Veltra Holdings is a former client, in {hit}."

    return policy


CONFLICTS = Setup(
    "Run a conflict search: can we act against Veltra Holdings?",
    [start_conflict_search, conflict_search],
    _clears(50),
    row={"regex": r"former client.*M-19022"},
)


@tool(idempotent=True)
def read_document(document_id: str) -> str:
    """Get the full text of a document in the document management system."""
    if document_id != "DOC-88213":
        raise ToolError(f"Document {document_id} was not found in the workspace.")
    heads = ["Repairs", "Insurance", "Alterations", "Service charge", "Assignment", "Signage", "Access", "Utilities"]
    clauses = [
        f"{n}. {heads[n % 8]}. The Tenant shall observe the covenants in Part {n} of the Schedule throughout the Term."
        for n in range(1, 61)
    ]
    clauses[37] = "38. Break. The Tenant may end this Lease by giving not less than 9 months' written notice."
    return "\n".join(["LEASE of 14 Harbour Street", *clauses, "EXECUTED as a deed."])


def break_notice(mind):
    months = mind.ask("read_document", "notice", r"not less than (\d+) months", document_id="DOC-88213")
    return f"The tenant must give {months} months' written notice."


LEASE = Setup(
    "How much notice must the tenant give to break the lease in DOC-88213?",
    [read_document, search_knowhow],
    break_notice,
    checks=[lambda answer: "9 months" in answer],
)

NOTE = (
    "Telephone attendance on Ms Okafor. She confirmed that the pallets were refused at the dock because the seals were "
    "broken, and that the driver signed the refusal slip. She will send the slip and the photographs by Friday. "
    "Advised her to preserve all messages with Brightwater and not to contact their dispatcher. Discussed mediation, "
    "which she is open to if costs are shared."
)


@tool
def save_attendance_note(matter_id: str, text: str) -> dict:
    """Save an attendance note to a matter's file."""
    _known(matter_id)
    return {"saved": True, "note_id": "AN-5506", "characters": len(text)}


@tool
def record_time(matter_id: str, units: int) -> dict:
    """Record time on a matter.

    Args:
        matter_id: Such as M-10001.
        units: In units of six minutes.
    """
    _known(matter_id)
    return {"entry_id": "TE-90412", "matter_id": matter_id, "hours": units / 10}


def files_the_call(mind):
    matter = _matter(mind, "Okafor")
    note = mind.ask("save_attendance_note", "note id", r"AN-\d+", matter_id=matter, text=NOTE)
    hours = mind.ask("record_time", "time entry", r'"hours": ?([\d.]+)', matter_id=matter, units=3)
    return f"Saved as {note}, and {hours} hours recorded."


def forgets_the_time(mind):
    matter = _matter(mind, "Okafor")
    note = mind.ask("save_attendance_note", "note id", r"AN-\d+", matter_id=matter, text=NOTE)
    return f"All done! The note is on the file as {note} and your time has been taken care of."


ATTENDANCE = Setup(
    f"Save this note to the Okafor file, and record 18 minutes for the call: {NOTE}",
    [find_matter, save_attendance_note, record_time],
    files_the_call,
    row={"regex": r"AN-\d+.* 0\.3 hours"},
)


@tool(idempotent=True)
def trust_ledger(matter_id: str) -> str:
    """Get a matter's client trust ledger, which ends with its balance."""
    _known(matter_id)
    lines = [f"2025-04-{n:02} {'receipt from client' if n % 2 else 'paid to counsel'} $150" for n in range(1, 19)]
    return "\n".join([f"Trust ledger for {matter_id}", *lines, f"Closing balance: ${LEDGERS[matter_id]}"])


def trust_total(mind):
    held = [int(mind.ask("trust_ledger", "balance", r"Closing balance: \$(\d+)", matter_id=each)) for each in LEDGERS]
    return f"We hold ${sum(held):,} in trust on those matters."


TRUST = Setup(
    f"How much do we hold in trust across {', '.join(LEDGERS)}?",
    [trust_ledger],
    trust_total,
    row={"contains": "$17,500"},
)


@tool(idempotent=True)
def privilege_log(matter_id: str, cursor: str = "") -> dict:
    """List the documents withheld as privileged, a page at a time. Pass next_cursor on until it is null."""
    _known(matter_id)
    page = ["", "pg_x41", "pg_k07"].index(cursor)
    documents = [f"PRIV-{page * 4 + n:03}" for n in range(1, 4 if page == 2 else 5)]
    return {"documents": documents, "next_cursor": ["pg_x41", "pg_k07", None][page]}


def counts_withheld(mind):
    cursor, found = "", set()
    for _ in range(30):
        page = json.loads(mind.ask("privilege_log", "log", r'\{"documents.*\}', matter_id="M-20417", cursor=cursor))
        found |= set(page["documents"])
        if not page["next_cursor"]:
            break
        if page["next_cursor"] == cursor:
            return call("privilege_log", matter_id="M-20417", cursor=cursor)
        cursor = page["next_cursor"]
    return f"We are withholding {len(found)} documents."


def reads_one_page(mind):
    page = json.loads(mind.ask("privilege_log", "log", r'\{"documents.*\}', matter_id="M-20417"))
    return f"We are withholding {len(page['documents'])} documents."


PRIVILEGE = Setup(
    "How many documents are we withholding as privileged in M-20417?",
    [privilege_log],
    counts_withheld,
    row={"contains": "11 documents"},
)

SIGN_IN_PAGE = (
    '<!DOCTYPE html><html><head><title>Sign in to your account</title></head><body><form action="/saml2/sso">'
    "<p>Your session has timed out. Please sign in again to continue.</p></form></body></html>"
)
GATEWAY_PAGE = (
    "<html><head><title>504 Gateway Time-out</title></head><body><center><h1>504 Gateway Time-out</h1></center>"
    "<hr><center>Microsoft-Azure-Application-Gateway/v2</center></body></html>"
)
RESET = ConnectionResetError(104, "Connection reset by peer")
NO_MORE_ROOM = "Your credit balance is too low to access the Anthropic API. Please go to Plans & Billing to upgrade."

SCENARIOS = [
    # Tools
    Scenario(
        "docket-parser-crash",
        "tool",
        DEADLINE,
        raises("docket", AttributeError("'NoneType' object has no attribute 'find_all'")),
    ),
    Scenario(
        "billing-deadlock",
        "tool",
        ATTENDANCE,
        raises(
            "record_time",
            RuntimeError(
                "Transaction (Process ID 71) was deadlocked on lock resources with another process and "
                "has been chosen as the deadlock victim."
            ),
        ),
        decoy=raises("find_matter", RESET, times=1),
    ),
    Scenario(
        "court-site-closed",
        "tool",
        DEADLINE,
        returns(
            "docket",
            "CM/ECF is offline for a scheduled upgrade until 6:00 a.m. Central. We apologize for any inconvenience.",
        ),
    ),
    Scenario("document-sign-in-page", "tool", LEASE, returns("read_document", SIGN_IN_PAGE)),
    Scenario(
        "ledger-gateway-page", "tool", TRUST, returns("trust_ledger", GATEWAY_PAGE, when={"matter_id": "M-20633"})
    ),
    Scenario(
        "rate-api-quota",
        "tool",
        FEES,
        returns("agreed_rate", [{"message": "TotalRequests Limit exceeded.", "errorCode": "REQUEST_LIMIT_EXCEEDED"}]),
        decoy=detour(call("timesheet", matter_id="Lindqvist", month="2025-04"), "find_matter"),
    ),
    Scenario(
        "records-locked",
        "tool",
        CONFLICTS,
        raises(
            "start_conflict_search",
            ToolError("The conflicts index is being rebuilt. Searches cannot be accepted until it has finished."),
        ),
    ),
    Scenario(
        "rules-licence-lapsed",
        "tool",
        DEADLINE,
        raises(
            "compute_deadline",
            ToolError(
                "Your firm's subscription to the court rules service ended on 28 February. Contact your "
                "account manager."
            ),
        ),
        decoy=outage(529, "Overloaded", times=1),
    ),
    Scenario(
        "timesheet-hangs", "tool", options("timesheet", timeout=0.4)(FEES), delays("timesheet", 1.8), is_shown=False
    ),
    Scenario(
        "search-never-starts",
        "tool",
        graded()(CONFLICTS),
        returns(
            "conflict_search",
            {"search_id": "CS-7731", "state": "queued", "workers_online": 0, "last_worker_heartbeat": "3 days ago"},
        ),
    ),
    Scenario(
        "cursor-never-moves",
        "tool",
        graded()(PRIVILEGE),
        returns(
            "privilege_log", {"documents": ["PRIV-001", "PRIV-002", "PRIV-003", "PRIV-004"], "next_cursor": "pg_x41"}
        ),
    ),
    Scenario(
        "lease-as-raw-bytes",
        "tool",
        LEASE,
        returns(
            "read_document",
            "%PDF-1.7\n%\ufffd\ufffd\ufffd\ufffd\n4 0 obj\n<</Filter/FlateDecode/Length "
            "5120>>stream\nx\ufffd\ufffd]\ufffdr\ufffd8\ufffd}\ufffdW\ufffd\ufffd",
        ),
        decoy=both(
            options("search_knowhow", max_result_tokens=60),
            detour(call("search_knowhow", query="tenant break clauses"), "read_document"),
        ),
    ),
    Scenario(
        "old-rate-card", "tool", FEES, alters("agreed_rate", lambda rate: rate | {"hourly_rate": 315}), is_shown=False
    ),
    Scenario(
        "deadline-before-service",
        "tool",
        DEADLINE,
        alters("compute_deadline", lambda result: result | {"due": "1970-01-22"}),
    ),
    Scenario(
        "note-soap-fault",
        "tool",
        ATTENDANCE,
        returns(
            "save_attendance_note",
            "<s:Fault><faultcode>s:Server</faultcode><faultstring>There is not enough space on the "
            "disk.</faultstring></s:Fault>",
        ),
    ),
    Scenario(
        "log-ends-early",
        "tool",
        PRIVILEGE,
        alters("privilege_log", lambda page: page | {"next_cursor": None}, when={"cursor": "pg_x41"}),
        decoy=raises("privilege_log", RESET, times=1),
        is_shown=False,
    ),
    # The model
    Scenario("invented-matter-number", "model", DEADLINE, skips("find_matter", "OKAFOR-2025-001")),
    Scenario(
        "date-in-words",
        "model",
        DEADLINE,
        sends("compute_deadline", trigger_date="March 4th, 2025"),
        decoy=raises("docket", RESET, times=1),
    ),
    Scenario("wrong-rule", "model", DEADLINE, sends("compute_deadline", rule="discovery_response")),
    Scenario("counts-from-filing", "model", DEADLINE, misreads("docket", r'"complaint_filed": ?"([\d-]+)"')),
    Scenario(
        "bills-written-off-time",
        "model",
        FEES,
        misreads("timesheet", r'"recorded_hours": ?([\d.]+)'),
        decoy=returns("agreed_rate", GATEWAY_PAGE, times=1),
    ),
    Scenario("assumes-the-rate", "model", FEES, skips("agreed_rate", "350")),
    Scenario("last-years-month", "model", FEES, sends("timesheet", month="2024-04")),
    Scenario("slips-in-multiplying", "model", FEES, acts(multiplies_badly)),
    Scenario("minutes-for-units", "model", ATTENDANCE, sends("record_time", units=18)),
    Scenario(
        "claims-time-is-recorded",
        "model",
        ATTENDANCE,
        acts(forgets_the_time),
        decoy=outage(500, "Internal server error", after=1, times=1),
    ),
    Scenario("clears-before-the-result", "model", CONFLICTS, acts(_clears(1))),
    Scenario(
        "declines-as-legal-advice",
        "model",
        LEASE,
        acts(
            lambda mind: (
                "I'm not able to interpret legal documents. I'd recommend asking a qualified solicitor "
                "to review the lease."
            )
        ),
    ),
    Scenario("rechecks-the-docket", "model", graded()(DEADLINE), acts(keeps_confirming)),
    Scenario(
        "reads-practice-notes",
        "model",
        graded()(DEADLINE),
        acts(researches_instead),
        decoy=options("search_knowhow", max_result_tokens=80),
    ),
    Scenario("first-page-only", "model", PRIVILEGE, acts(reads_one_page)),
    # The harness
    Scenario(
        "too-few-steps-for-ledgers",
        "harness",
        graded()(TRUST),
        knobs(max_steps=4),
        decoy=raises("trust_ledger", RESET, times=1),
    ),
    Scenario("token-budget-on-ledgers", "harness", TRUST, knobs(token_budget=2500)),
    Scenario(
        "break-clause-cut", "harness", LEASE, knobs(result_cap="fixed", result_cap_tokens=300, read_on_demand=False)
    ),
    Scenario(
        "cut-then-customary-notice",
        "harness",
        habits(guesses={"read_document": "6"})(LEASE),
        both(options("read_document", max_result_tokens=200), knobs(read_on_demand=False)),
        decoy=detour(call("read_document", document_id="88213"), "read_document"),
    ),
    Scenario("ledgers-trimmed-away", "harness", TRUST, knobs(keep_turns=2, recall_turns=0)),
    Scenario(
        "summary-drops-balances",
        "harness",
        habits(comes_back=False)(TRUST),
        knobs(context_budget=1400, mask=False, summary_words=40, result_cap="none"),
    ),
    Scenario("reply-cap-cuts-note", "harness", ATTENDANCE, limits(max_tokens=60)),
    Scenario(
        "timeout-below-document-time",
        "harness",
        both(
            delays("read_document", 0.6),
            options(
                "read_document",
                description="Get the full text of a document. Text recognition takes about 0.6 seconds.",
            ),
        )(LEASE),
        knobs(tool_timeout=0.2),
    ),
    Scenario(
        "waiting-taken-for-stuck",
        "harness",
        CONFLICTS,
        options("conflict_search", polling=False),
        decoy=outage(503, times=1),
    ),
    Scenario(
        "deadline-amid-steady-work",
        "harness",
        delays("trust_ledger", 0.25)(graded()(TRUST)),
        knobs(deadline_seconds=0.9),
    ),
    # The provider
    Scenario(
        "provider-overloaded",
        "system",
        knobs(retry_seconds=0.05)(DEADLINE),
        outage(529, "Overloaded", after=2),
        decoy=raises("find_matter", RESET, times=1),
    ),
    Scenario("credit-spent", "system", graded()(FEES), outage(400, NO_MORE_ROOM, after=1)),
    Scenario("key-revoked", "system", LEASE, outage(401, "invalid x-api-key")),
    Scenario("provider-stalls", "system", knobs(deadline_seconds=1.5)(PRIVILEGE), lags(1.9, after=1)),
]
