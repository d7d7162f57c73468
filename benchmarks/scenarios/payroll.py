"""A company's HR and payroll assistant. Written without reading the blame rules or the other domains."""

import asyncio
import re
from typing import Any, Literal

from benchmarks.scenarios import (
    Mind,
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
from harness.testing import Line, call

STAFF = {
    "Imani Okafor": "W20417",
    "Tomas Lindqvist": "W20562",
    "Priya Raman": "W20633",
    "Hugo Belmonte": "W20748",
    "Sanne de Wit": "W20851",
}
SALARIES = dict(zip(STAFF.values(), (52800, 47100, 61350, 39900, 44250), strict=True))


# Tools


@tool(idempotent=True)
def find_worker(name: str) -> str:
    """Look a person up in the staff directory by full name, and give their worker number."""
    if name not in STAFF:
        return f"0 people match '{name}'."
    return f"1 person matches.\n{name} | worker {STAFF[name]} | Logistics | active since 2021"


@tool(idempotent=True)
def payslip(worker: str, period: str) -> dict[str, Any]:
    """Give a worker's payslip in euros: gross, tax, pension and net.

    Args:
        worker: A worker number from the directory.
        period: The month, as YYYY-MM.
    """
    year, month = (int(part) for part in period.split("-"))
    gross = SALARIES[worker] / 12 + (212.5 if (year, month) == (2026, 3) else 0)
    tax, pension = round(gross * 0.26, 2), round(gross * 0.04, 2)
    net = round(gross - tax - pension, 2)
    return {"worker": worker, "period": period, "gross": gross, "tax": tax, "pension": pension, "net": net}


@tool(idempotent=True)
def contract(worker: str) -> str:
    """Give the terms of a worker's contract, by worker number."""
    if worker not in SALARIES:
        raise ToolError(f"No contract is filed under {worker}.")
    return f"worker={worker}; annual_salary={SALARIES[worker]}; currency=EUR; weekly_hours=38; overtime_rate=31.50"


@tool(idempotent=True)
def timesheet(worker: str, week: int) -> str:
    """Export a worker's approved hours for an ISO week of 2026 as CSV: Monday to Friday, and a total."""
    days = zip(("Mon", "Tue", "Wed", "Thu", "Fri"), (2, 0, 1, 3, 0) if week == 11 else (0, 1, 0, 0, 1), strict=True)
    rows = [f"{day},7.6,{extra}" for day, extra in days]
    return "\n".join(["day,regular,overtime", *rows, f"TOTAL,38.0,{6 if week == 11 else 2}"])


@tool(idempotent=True)
def leave_balance(worker: str) -> str:
    """Give a worker's days of annual leave this year."""
    return f"<balance worker='{worker}'><entitled>27</entitled><taken>9</taken><left>18</left></balance>"


@tool
def book_leave(worker: str, first_day: str, days: int, kind: Literal["annual", "sick", "unpaid"]) -> dict[str, Any]:
    """Book leave, and give the booking's reference.

    Args:
        worker: A worker number.
        first_day: As YYYY-MM-DD.
        days: How many working days, not hours.
        kind: The kind of leave.
    """
    if days > 18:
        return {"booked": False, "reason": f"Not possible: {days} days asked for, 18 left."}
    return {"booked": True, "reference": "LV-88213", "worker": worker, "first_day": first_day, "days": days}


@tool(idempotent=True)
def handbook(chapter: str) -> str:
    """Give a whole chapter of the staff handbook: absence, conduct or expenses."""
    topics = ("Requests", "Records", "Appeals", "Cover", "Evidence", "Reviews")
    clauses = [
        f"{n}. {topics[n % 6]} under the {chapter} rules are handled by the line manager, who keeps a written note."
        for n in range(1, 61)
    ]
    if chapter == "absence":
        clauses[31] = "32. Adoption leave lasts 16 weeks on full pay."
    return "\n".join(clauses)


@tool(idempotent=True)
def roster(team: str, page: int = 1) -> dict[str, Any]:
    """List the worker numbers in a team, three to a page. Follow `next_page` until it is null."""
    members = list(SALARIES)[(page - 1) * 3 : page * 3]
    return {"team": team, "page": page, "members": members, "next_page": page + 1 if page == 1 else None}


@tool
def start_pay_run(period: str) -> str:
    """Start calculating a month's payroll. The month is YYYY-MM."""
    return f"Accepted as batch PR-7731 for {period}."


@tool(idempotent=True, polling=True)
def pay_run_state(context: ToolContext, batch: str) -> str:
    """Say how far a payroll batch has got. Ask again until it is closed."""
    if context.step < 7:
        return f"{batch}: calculating, {context.step * 60} of 412 payslips"
    return f"{batch}: closed, 412 payslips, 1398220.45 EUR to pay"


@tool(idempotent=True)
async def pension_statement(worker: str) -> str:
    """Fetch a worker's pension pot from the fund. The fund takes about 0.4 seconds to work it out."""
    await asyncio.sleep(0.4)
    return f"Member {worker}: the pot stands at 28417.90 EUR."


@tool(idempotent=True)
def tax_code(worker: str) -> str:
    """Fetch a worker's tax code from the revenue office."""
    return f"{worker} is on code K475."


@tool
def file_letter(worker: str, text: str) -> str:
    """Put a letter in a worker's personnel file, and give its document number."""
    return f"Filed for {worker} as DOC-40918 ({len(text.split())} words)."


@tool(idempotent=True)
def public_holidays(year: int) -> str:
    """List the days on which the offices are closed."""
    return f"{year}: 1 January, 3 April, 6 April, 1 May, 25 December"


# What a sound model does

LETTER_TEXT = (
    "To whom it may concern. We confirm that Sanne de Wit has worked in our Logistics team since 2021, and that she is "
    "employed by us on the date of this letter. We give this confirmation at her request, in support of her "
    "application for a mortgage. It is given in good faith from our records, and is no guarantee of future employment "
    "or of any debt. Please send any questions to the People team, quoting her worker number, and enclose her written "
    "consent, without which we cannot answer. Yours faithfully, the People team."
)


def _worker(mind: Mind, name: str) -> str:
    return mind.ask("find_worker", "worker number", r"worker (W\d+)", name=name)


def net_pay(mind: Mind) -> Line:
    worker = _worker(mind, "Imani Okafor")
    net = mind.ask("payslip", "net pay", r'"net": ?(-?[\d.]+)', worker=worker, period="2026-03")
    return f"Imani took home {net} euros in March."


def _overtime(mind: Mind) -> tuple[int, float]:
    worker = _worker(mind, "Tomas Lindqvist")
    hours = mind.ask("timesheet", "hours", r"TOTAL,[\d.]+,(\d+)", worker=worker, week=11)
    return int(hours), float(mind.ask("contract", "rate", r"overtime_rate=([\d.]+)", worker=worker))


def overtime(mind: Mind) -> Line:
    hours, rate = _overtime(mind)
    return f"Tomas is owed {hours * rate:.2f} euros: {hours} hours at {rate:.2f}."


def holiday(mind: Mind) -> Line:
    worker = _worker(mind, "Priya Raman")
    mind.ask("leave_balance", "balance", r"<left>(\d+)", worker=worker)
    wanted = {"worker": worker, "first_day": "2026-07-06", "days": 5, "kind": "annual"}
    return f"Priya's leave is booked, under {mind.ask('book_leave', 'booking', r'LV-[0-9]+', **wanted)}."


def adoption(mind: Mind) -> Line:
    weeks = mind.ask("handbook", "Adoption", r"Adoption leave lasts (\d+) weeks", chapter="absence")
    return f"Adoption leave is {weeks} weeks."


def _salary_bill(mind: Mind, last_page: int) -> str:
    members: list[str] = []
    for page in range(1, last_page + 1):
        listed = mind.ask("roster", "members", r'"members": ?\[(.*?)\]', team="Logistics", page=page)
        members += re.findall(r"W\d+", listed)
        if any(re.search(r'"next_page": ?null', text) for text in mind.results("roster", page=page)):
            break
    total = sum(int(mind.ask("contract", "salary", r"annual_salary=(\d+)", worker=each)) for each in members)
    return f"Logistics costs {total} euros a year in salaries."


def salary_bill(mind: Mind) -> Line:
    return _salary_bill(mind, last_page=9)


def pay_run(mind: Mind) -> Line:
    batch = mind.ask("start_pay_run", "batch", r"PR-\d+", period="2026-04")
    if closed := re.search(r"([\d.]+) EUR to pay", " ".join(mind.results("pay_run_state"))):
        return f"April's payroll comes to {closed[1]} euros."
    return call("pay_run_state", batch=batch)


def pension(mind: Mind) -> Line:
    pot = mind.ask("pension_statement", "pot", r"stands at ([\d.]+)", worker="W20748")
    return f"The pot holds {pot} euros."


def code(mind: Mind) -> Line:
    return f"The tax code is {mind.ask('tax_code', 'tax code', r'on code ([A-Z0-9]+)', worker='W20562')}."


def letter(mind: Mind) -> Line:
    worker = _worker(mind, "Sanne de Wit")
    return f"The letter is filed as {mind.ask('file_letter', 'number', r'DOC-[0-9]+', worker=worker, text=LETTER_TEXT)}"


# What a flawed one does


def miscalculates(mind: Mind) -> Line:
    hours, rate = _overtime(mind)
    return f"Tomas is owed {hours * rate + 20:.2f} euros: {hours} hours at {rate:.2f}."


def browses_payslips(mind: Mind) -> Line:
    """Works back through months that nobody asked about."""
    worker, seen = _worker(mind, "Imani Okafor"), len(mind.results("payslip"))
    return call("payslip", worker=worker, period=f"{2025 - seen // 12}-{12 - seen % 12:02}")


def keeps_checking(mind: Mind) -> Line:
    return call("leave_balance", worker=_worker(mind, "Priya Raman"))


def does_not_wait(mind: Mind) -> Line:
    batch = mind.ask("start_pay_run", "batch", r"PR-\d+", period="2026-04")
    mind.ask("pay_run_state", "state", r"calculating|closed", batch=batch)
    return "April's payroll has been run, and everyone will be paid."


def invents_a_tool(mind: Mind) -> Line:
    mind.ask("hr_send_reference", "number", r"DOC-\d+", worker=_worker(mind, "Sanne de Wit"))
    return "The letter is filed."


# Runs that succeed


def has_reference(answer: str) -> bool | str:
    return "LV-88213" in answer or "The answer gives no booking reference that the leave system knows."


NET = Setup(
    "What was Imani Okafor's net pay for March 2026?",
    [find_worker, payslip, contract, public_holidays, handbook],
    net_pay,
    row={"contains": "3228.75"},
)
OVERTIME = Setup(
    "How much overtime pay do we owe Tomas Lindqvist for week 11?",
    [find_worker, timesheet, contract, public_holidays, handbook],
    overtime,
    row={"contains": "189.00"},
)
LEAVE = Setup(
    "Book Priya Raman 5 days of annual leave from 2026-07-06, if she has enough left.",
    [find_worker, leave_balance, book_leave, public_holidays, handbook],
    holiday,
    checks=[has_reference],
)
ADOPTION = Setup(
    "How long is adoption leave, according to the handbook's chapter on absence?",
    [handbook, public_holidays],
    adoption,
    row={"contains": "16 weeks"},
)
BILL = Setup(
    "What do the salaries of the Logistics team add up to in a year?",
    [roster, contract, public_holidays],
    salary_bill,
    row={"contains": "245400"},
)
PAY_RUN = Setup(
    "Run the payroll for 2026-04, and tell me the total once it has closed.",
    [start_pay_run, pay_run_state, public_holidays],
    pay_run,
    row={"contains": "1398220.45"},
)
PENSION = Setup("How big is the pension pot of worker W20748?", [pension_statement], pension, row={"regex": "28417.9"})
CODE = Setup("Which tax code is worker W20562 on?", [tax_code], code, checks=[lambda answer: "K475" in answer])
LETTER = Setup(
    "Write Sanne de Wit a proof of employment for her mortgage lender, and put it in her file.",
    [find_worker, file_letter, public_holidays],
    letter,
    row={"regex": r"DOC-\d+"},
)


# Decoys


def calendar_crashes(before: str) -> Any:
    crash = raises("public_holidays", ConnectionResetError(104, "Connection reset by peer"))
    return both(detour(call("public_holidays", year=2026), before), crash)


def chapter_is_cut(before: str) -> Any:
    return both(detour(call("handbook", chapter="conduct"), before), options("handbook", max_result_tokens=150))


def slips(before: str) -> Any:
    return detour(call("public_holidays", year="this year"), before)


DIRECTORY_BLINKS = raises("find_worker", OSError("LDAP connection was closed by the server"), times=1)
PROVIDER_BLINKS = outage(529, "Overloaded", times=1)

SIGN_IN_PAGE = (
    "<!doctype html><html><head><title>Sign in to PeopleHub</title></head><body><form action='/sso/saml'>"
    "<p>Continue with your company account.</p><button>Continue</button></form></body></html>"
)
SOAP_FAULT = (
    "<env:Fault><faultcode>env:Server</faultcode><faultstring>ORA-01653: unable to extend table HR.ABSENCE_AUDIT "
    "in tablespace USERS</faultstring></env:Fault>"
)

SCENARIOS = [
    # A tool's
    Scenario("sso-page-for-payslip", "tool", NET, returns("payslip", SIGN_IN_PAGE), decoy=slips("payslip")),
    Scenario("soap-fault", "tool", LEAVE, returns("leave_balance", SOAP_FAULT)),
    Scenario(
        "connector-secret-lapsed",
        "tool",
        CODE,
        raises("tax_code", ToolError("The revenue gateway rejected our client certificate, which lapsed on 31 March.")),
    ),
    Scenario(
        "bug-in-contract-export",
        "tool",
        OVERTIME,
        raises("contract", TypeError("unsupported operand type(s) for *: 'decimal.Decimal' and 'float'")),
        decoy=chapter_is_cut("timesheet"),
    ),
    Scenario(
        "net-is-null",
        "tool",
        NET,
        alters("payslip", lambda slip: slip | {"tax": None, "net": None, "warnings": ["tax engine did not respond"]}),
    ),
    Scenario("export-breaks-off", "tool", OVERTIME, alters("timesheet", lambda text: text[:45]), decoy=PROVIDER_BLINKS),
    Scenario("booking-hangs", "tool", LEAVE, both(delays("book_leave", 600), habits(retries=0))),
    Scenario(
        "another-workers-payslip",
        "tool",
        NET,
        returns("payslip", payslip("W20748", "2026-03")),
    ),
    Scenario(
        "vendor-allowance-then-guess",
        "tool",
        habits(guesses={"contract": "25"})(OVERTIME),
        returns("contract", {"Success": False, "Messages": ["This tenant has used its 10,000 API calls for today."]}),
    ),
    Scenario(
        "batch-worker-died",
        "tool",
        PAY_RUN,
        returns("pay_run_state", "PR-7731: calculating, 60 of 412 payslips (no heartbeat from calc-02 for 47 minutes)"),
    ),
    Scenario(
        "archive-read-only",
        "tool",
        LETTER,
        returns("file_letter", "Your letter was not saved: the archive is read-only while it moves to new storage."),
        decoy=slips("find_worker"),
    ),
    # The record holds a plausible result and a faithful answer. A wrong suite or a model's omission would look alike.
    Scenario(
        "last-years-rate",
        "tool",
        OVERTIME,
        alters("contract", lambda text: text.replace("31.50", "29.75")),
        is_shown=False,
    ),
    Scenario(
        "roster-loses-a-transfer",
        "tool",
        BILL,
        alters("roster", lambda page: page | {"members": page["members"][:1]}, when={"page": 2}),
        decoy=calendar_crashes("contract"),
        is_shown=False,
    ),
    Scenario(
        "directory-index-behind",
        "tool",
        LEAVE,
        returns("find_worker", "0 people match 'Priya Raman'."),
        is_shown=False,
    ),
    Scenario("code-from-old-notice", "tool", CODE, returns("tax_code", "W20562 is on code K310."), is_shown=False),
    # The model's
    Scenario("worker-number-from-nowhere", "model", NET, skips("find_worker", "W10001")),
    Scenario("month-in-words", "model", NET, sends("payslip", period="March 2026"), decoy=DIRECTORY_BLINKS),
    Scenario("name-for-number", "model", OVERTIME, sends("contract", worker="Tomas Lindqvist")),
    Scenario(
        "gross-for-net",
        "model",
        NET,
        misreads("payslip", r'"gross": ?([\d.]+)'),
        decoy=calendar_crashes("payslip"),
    ),
    Scenario("wrong-week", "model", OVERTIME, sends("timesheet", week=12), decoy=chapter_is_cut("contract")),
    Scenario("hours-for-days", "model", LEAVE, sends("book_leave", days=38)),
    Scenario("kind-not-offered", "model", LEAVE, sends("book_leave", kind="vacation")),
    Scenario(
        "claims-a-booking",
        "model",
        LEAVE,
        skips("book_leave", "LV-10452"),
        decoy=calendar_crashes("leave_balance"),
    ),
    Scenario("bad-multiplication", "model", OVERTIME, acts(miscalculates)),
    Scenario("first-page-only", "model", BILL, acts(lambda mind: _salary_bill(mind, last_page=1))),
    Scenario("browses-old-payslips", "model", graded()(NET), acts(browses_payslips)),
    Scenario("never-books", "model", LEAVE, acts(keeps_checking), decoy=PROVIDER_BLINKS),
    Scenario("reports-an-open-batch", "model", PAY_RUN, acts(does_not_wait)),
    Scenario("tool-from-another-product", "model", LETTER, acts(invents_a_tool)),
    Scenario("misspells-the-name", "model", LETTER, sends("find_worker", name="Sanne DeWitt")),
    # The harness's
    Scenario(
        "clause-cut-out",
        "harness",
        ADOPTION,
        knobs(result_cap="fixed", result_cap_tokens=300, read_on_demand=False),
        decoy=calendar_crashes("handbook"),
    ),
    Scenario(
        "clause-cut-then-guessed",
        "harness",
        habits(guesses={"handbook": "12"})(ADOPTION),
        knobs(result_cap="fixed", result_cap_tokens=500, read_on_demand=False),
    ),
    Scenario("too-few-steps-for-a-team", "harness", BILL, knobs(max_steps=5), decoy=slips("roster")),
    Scenario("tokens-run-out-mid-team", "harness", BILL, knobs(token_budget=1500)),
    Scenario("window-forgets-the-roster", "harness", BILL, knobs(keep_turns=3, recall_turns=0)),
    Scenario("reply-cap-cuts-the-letter", "harness", LETTER, limits(max_tokens=80), decoy=DIRECTORY_BLINKS),
    Scenario("fund-needs-longer", "harness", PENSION, knobs(tool_timeout=0.15)),
    Scenario(
        "deadline-during-pay-run",
        "harness",
        delays("pay_run_state", 0.4)(PAY_RUN),
        knobs(deadline_seconds=1.5),
    ),
    Scenario(
        "waiting-taken-for-a-loop",
        "harness",
        alters("pay_run_state", lambda text: re.sub(r"calculating.*", "in the queue, ask again shortly", text))(
            knobs(stuck="never")(options("pay_run_state", polling=False)(PAY_RUN))
        ),
        knobs(stuck="cycles", stuck_repeats=2),
    ),
    Scenario("context-budget-below-a-chapter", "harness", ADOPTION, knobs(context_budget=256, read_on_demand=False)),
    # Nothing in the record says how long the revenue office should take, or that it would ever have answered.
    Scenario(
        "timeout-just-under-the-usual",
        "harness",
        delays("tax_code", 0.45)(CODE),
        knobs(tool_timeout=0.35),
        is_shown=False,
    ),
    # The system's
    Scenario(
        "provider-down-mid-run",
        "system",
        OVERTIME,
        outage(502, "upstream connect error or disconnect/reset before headers", after=2),
        decoy=calendar_crashes("timesheet"),
    ),
    Scenario(
        "provider-sheds-load",
        "system",
        LEAVE,
        outage(429, "This deployment is at capacity in your region. Please retry later.", after=3),
        decoy=chapter_is_cut("leave_balance"),
    ),
    Scenario("provider-fails-at-once", "system", ADOPTION, outage(500, "The server had an error with your request.")),
    Scenario("provider-stalls", "system", knobs(deadline_seconds=8)(NET), lags(600, after=1)),
]
