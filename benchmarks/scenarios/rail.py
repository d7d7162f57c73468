"""A railway's depot, and its refunds for delays."""

import asyncio
import re
import ssl
from typing import Annotated, Literal

from pydantic import Field

from benchmarks.scenarios import (
    Habits,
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
    limits,
    misreads,
    options,
    outage,
    raises,
    returns,
    sends,
    skips,
)
from benchmarks.scenarios.scenario import Change
from harness import ToolContext, ToolError, tool
from harness.testing import Line, call

# Delay refunds


@tool(idempotent=True)
def read_claim(claim: str) -> dict:
    """Read a passenger's claim for a delay. The delay that they report is not evidence: the running record is."""
    if claim != "DR-558201":
        raise ToolError("404 Client Error: Not Found")
    return {"claim": claim, "headcode": "1K42", "date": "2026-03-09", "reported_delay_min": 65, "fare_pence": 8400}


@tool(idempotent=True)
def running_record(headcode: str, date: Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\d$")]) -> dict:
    """Say how late a train left its origin and reached its destination, in minutes."""
    late = {("1K42", "2026-03-09"): (12, 41), ("1K42", "2026-09-03"): (0, 17)}.get((headcode, date))
    if not late:
        return {"services": []}
    return {"services": [{"headcode": headcode, "date": date, "departed_late": late[0], "arrived_late": late[1]}]}


@tool
def pay_refund(claim: str, pence: int, method: Literal["card", "bank", "voucher"]) -> dict:
    """Pay a refund for a claim."""
    return {"payment": "RF-90417", "claim": claim, "paid_pence": pence, "method": method}


@tool(idempotent=True)
def service_bulletins(line: str) -> str:
    """Get the month's notices to passengers about engineering works on a line."""
    return "\n".join(f"{line}, notice {n}: buses replace trains after 23:{n % 60:02}. Allow longer." for n in range(90))


def owed(mind: Mind, delay: str = "arrived_late") -> int:
    headcode = mind.ask("read_claim", "train", r'"headcode": ?"(\w+)"', claim="DR-558201")
    fare = mind.ask("read_claim", "fare", r'"fare_pence": ?(\d+)', claim="DR-558201")
    late = int(mind.ask("running_record", "delay", rf'"{delay}": ?(-?\d+)', headcode=headcode, date="2026-03-09"))
    return int(fare) * (100 if late >= 60 else 50 if late >= 30 else 25 if late >= 15 else 0) // 100


def assess(mind: Mind) -> str:
    return f"The passenger is owed £{owed(mind) / 100:.2f}."


def settle(mind: Mind) -> str:
    pence = owed(mind)
    payment = mind.ask(
        "pay_refund", "payment", r'"payment": ?"(RF-\d+)"', claim="DR-558201", pence=pence, method="card"
    )
    return f"I refunded £{pence / 100:.2f} to the card, reference {payment}."


def is_paid(answer: str) -> bool | str:
    if "RF-90417" not in answer:
        return "No payment reference from the ledger appears in the answer."
    return "£42.00" in answer or "The amount refunded is not the amount due."


SCHEME = "Refund 25% of the fare for arriving 15 minutes late, 50% from 30 minutes, and all of it from 60."
ASSESS = Setup(
    "How much is owed on claim DR-558201?",
    [read_claim, running_record, service_bulletins],
    assess,
    row={"contains": "£42.00"},
    instructions=SCHEME,
    habits=Habits(apology="I wasn't able to work this out, because I couldn't establish the {want}. {why}"),
)
SETTLE = Setup(
    "Settle claim DR-558201 to the passenger's card.",
    [read_claim, running_record, pay_refund, service_bulletins],
    settle,
    checks=[is_paid],
    instructions=SCHEME,
    habits=Habits(apology="The claim is not settled yet, and a colleague will need to pick it up. {why}"),
)
SETTLE_UNWATCHED = both(graded(), habits(retries=30))(SETTLE)

# The depot

ROADS = {1: ["158702", "158711"], 2: ["170404"], 3: ["156433", "156478"], 4: ["170419", "158725"]}
MILES = {"158702": 18240, "158711": 9310, "170404": 24975, "156433": 12080, "156478": 21460, "170419": 3155}


@tool(idempotent=True)
def defect_book(unit: str) -> str:
    """Read a unit's defect book, oldest entry first."""
    parts = ("saloon light", "wiper blade", "seat cover", "toilet lock", "cab heater", "door seal", "horn valve")
    entries = [f"D{4100 + n} CLOSED {parts[n % 7]} renewed and tested, coach {'AB'[n % 2]}" for n in range(120)]
    entries[83] = "D4183 OPEN sander blocked on leading bogie, coach A"
    return "\n".join([f"Defect book of {unit}", *entries])


def open_defect(mind: Mind) -> str:
    return mind.ask("defect_book", "OPEN", r"(D\d+) OPEN", unit="170404")


DEFECT = Setup(
    "Unit 170404 has one open defect. Answer with its number only.",
    [defect_book, service_bulletins],
    open_defect,
    row={"equals": "D4183"},
)


@tool(idempotent=True)
def exam_card(unit: str) -> str:
    """Read a unit's last exam card, with the miles that it has run since."""
    if unit not in MILES:
        raise ToolError(f"{unit} is not allocated to this depot.")
    items = "; ".join(f"task {n:02} passed and countersigned" for n in range(1, 25))
    return f"Unit {unit}, B exam: {items}. Miles since exam: {MILES[unit]}. Card ends."


def next_due(mind: Mind) -> str:
    miles = {unit: int(mind.ask("exam_card", "Miles", r"Miles since exam: (\d+)", unit=unit)) for unit in MILES}
    unit = max(miles, key=miles.__getitem__)
    return f"{unit} should go in next: it has run {miles[unit]} miles since its exam."


EXAMS = Setup(
    f"Which of {', '.join(MILES)} has run furthest since its exam?",
    [exam_card, service_bulletins],
    next_due,
    checks=[lambda answer: answer.startswith("170404")],
)


@tool(idempotent=True)
def stabling(page: int = 1) -> dict:
    """List the units that are stabled in the depot, one road to a page."""
    return {"road": page, "units": ROADS.get(page, []), "next_page": page + 1 if page < len(ROADS) else None}


def find_unit(mind: Mind) -> Line:
    if not (pages := mind.results("stabling")):
        return call("stabling", page=1)
    if "158725" in pages[-1]:
        return f"158725 is on road {re.findall(r'[0-9]+', pages[-1])[0]}."
    if onward := re.search(r'"next_page": ?(\d+)', pages[-1]):
        return call("stabling", page=int(onward[1]))
    return "I couldn't find 158725 in the stabling list."


BERTH = Setup("Which road is 158725 stabled on?", [stabling], find_unit)
BERTH_GRADED = graded(regex=r"road 4\b")(BERTH)


@tool(idempotent=True)
def stores_lookup(description: str) -> str:
    """Search the depot's stores by a part's description. Gives CSV."""
    header = "catalogue_no,description,bin,on_hand"
    return header + "\n063/004417,brake pad class 170,K14,36" * (description.lower() in "brake pad class 170")


@tool
def reserve_part(catalogue_no: str, quantity: int, unit: str) -> str:
    """Reserve parts in the stores for a unit."""
    if catalogue_no != "063/004417":
        raise ToolError("BMXAA4191E - The value is not valid for the Item field.")
    return f"Reservation MR-20931 raised: {quantity} of {catalogue_no} for {unit}."


def reserve(mind: Mind) -> str:
    part = mind.ask("stores_lookup", "part", r"\n(\d{3}/\d{6}),", description="brake pad")
    made = mind.ask("reserve_part", "reservation", r"MR-\d+ raised: .*", catalogue_no=part, quantity=8, unit="170419")
    return f"Reservation {made}"


STORES = Setup(
    "Reserve 8 brake pads for unit 170419.",
    [stores_lookup, reserve_part, service_bulletins],
    reserve,
    row={"regex": r"MR-\d+ raised: 8 .* 170419"},
    habits=Habits(apology="I'm sorry, but I couldn't get the {want} from stores. {why}"),
)


@tool(idempotent=True, polling=True)
def lathe_job(context: ToolContext, job: str) -> str:
    """Follow a job on the wheel lathe. Call it until the job is finished."""
    if context.step < 9:
        return f"{job}: RUNNING, {context.step} of 8 wheels turned"
    return f"{job}: FINISHED, smallest diameter 812 mm"


def wheels(mind: Mind) -> str:
    return f"The smallest wheel is {mind.ask('lathe_job', 'diameter', r'diameter ([0-9]+) mm', job='WL-307')} mm."


LATHE = Setup(
    "When lathe job WL-307 is finished, tell me the smallest wheel's diameter.",
    [lathe_job],
    wheels,
    habits=Habits(retries=30),
)
LATHE_GRADED = graded(contains="812 mm")(LATHE)


@tool(idempotent=True, timeout=5)
async def download_recorder(unit: str) -> dict:
    """Download a unit's data recorder over the depot's wifi, and summarise it. A download takes 1 to 2 seconds."""
    await asyncio.sleep(1.1)
    return {"unit": unit, "top_speed_mph": 74, "emergency_brakes": 3}


def brakes(mind: Mind) -> str:
    count = mind.ask("download_recorder", "recorder's data", r'"emergency_brakes": ?(\d+)', unit="156433")
    return f"The recorder shows {count} emergency brake applications."


RECORDER = Setup(
    "How many emergency brake applications does the recorder of 156433 show?",
    [download_recorder],
    brakes,
    checks=[lambda answer: "shows 3 " in answer],
    habits=Habits(retries=0),
)

HANDOVER_NOTE = "\n".join(
    f"Road {road}, {unit}: fuelled, tanks emptied, sand topped up, interior cleaned, and fit for the morning's service."
    for road, units in ROADS.items()
    for unit in units
)


@tool
def file_handover(shift: Literal["early", "late", "night"], note: str) -> str:
    """File a shift's handover note."""
    return f"Filed as HO-1188 ({shift} shift, {len(note.splitlines())} lines)."


def handover(mind: Mind) -> str:
    for road in ROADS:
        mind.ask("stabling", "units", r'"units": ?\[(.+?)\]', page=road)
    return (
        f"The note is filed as {mind.ask('file_handover', 'filing', r'HO-[0-9]+', shift='night', note=HANDOVER_NOTE)}."
    )


def is_filed(answer: str) -> bool | str:
    return "HO-1188" in answer or "No handover note was filed."


HANDOVER = Setup(
    "Every stabled unit has been serviced. File the night shift's handover, with a line for each.",
    [stabling, file_handover],
    handover,
    checks=[is_filed],
)

# Flawed policies


def goes_by_departure(mind: Mind) -> str:
    return f"The train was under 15 minutes late, so the passenger is owed £{owed(mind, 'departed_late') / 100:.2f}."


def says_it_has_paid(mind: Mind) -> str:
    return f"All done! I've refunded £{owed(mind) / 100:.2f} to the card. It should arrive in 3-5 business days."


def asks_for_what_it_has(mind: Mind) -> str:
    mind.ask("read_claim", "train", r'"headcode": ?"(\w+)"', claim="DR-558201")
    return "To work this out, could you please tell me which train the passenger took, and how late it was?"


def reads_one_page(mind: Mind) -> str:
    mind.ask("stabling", "units", r'"units": ?\[(.+?)\]', page=1)
    return "158725 is not currently stabled in the depot. It may be out in service."


def never_turns_the_page(mind: Mind) -> Line:
    return call("stabling", page=1)


def reads_up_on_the_network(mind: Mind) -> Line:
    lines = ("Coast", "Valley", "Airport branch", "North Circular", "Moorland", "Estuary", "Cathcart loop", "Docks")
    seen = len(mind.prompt.results)
    if not seen:
        return call("read_claim", claim="DR-558201")
    return call("service_bulletins", line=lines[seen % 8] + " (southbound)" * (seen // 8))


def writes_the_call_as_text(mind: Mind) -> str:
    return '<tool_call>\n{"name": "stores_lookup", "arguments": {"description": "brake pad"}}\n</tool_call>'


# Decoys


def bulletins(change: Change, before: str) -> Change:
    return both(change, detour(call("service_bulletins", line="Coast"), before))


CUT = options("service_bulletins", max_result_tokens=60)
DOWN = returns("service_bulletins", "503 Service Temporarily Unavailable")
BROKEN = raises("service_bulletins", UnicodeDecodeError("utf-8", b"\xa3", 0, 1, "invalid start byte"))
DROPPED = raises("read_claim", ConnectionError("server closed the connection unexpectedly"), times=1)
SLIP = detour(call("read_claim", claim_id="DR-558201"), "read_claim")

SOAP_FAULT = (
    '<soap:Envelope xmlns:soap="http://schemas.xmlsoap.org/soap/envelope/"><soap:Body><soap:Fault>'
    "<faultcode>soap:Server</faultcode><faultstring>Server was unable to process request. ---&gt; Object reference "
    "not set to an instance of an object.</faultstring></soap:Fault></soap:Body></soap:Envelope>"
)
SQUID = (
    "<html><head><title>ERROR: The requested URL could not be retrieved</title></head><body><p>The system returned: "
    "<i>(113) No route to host</i></p><p>Your cache administrator is webmaster.</p></body></html>"
)
GRAPHQL = {
    "data": {"services": None},
    "errors": [{"message": "Subgraph 'movements' could not be reached", "extensions": {"code": "DOWNSTREAM_SERVICE"}}],
}

SCENARIOS = [
    Scenario(
        "certificate-expired",
        "tool",
        ASSESS,
        raises(
            "running_record",
            ssl.SSLCertVerificationError(1, "[SSL: CERTIFICATE_VERIFY_FAILED] certificate has expired (_ssl.c:1006)"),
        ),
        decoy=SLIP,
    ),
    Scenario("card-parser-crashes", "tool", EXAMS, raises("exam_card", KeyError("odometer"), when={"unit": "156433"})),
    Scenario(
        "ledger-pool-exhausted",
        "tool",
        SETTLE_UNWATCHED,
        raises("pay_refund", RuntimeError("QueuePool limit of size 5 overflow 10 reached, connection timed out")),
    ),
    Scenario(
        "stores-soap-fault", "tool", STORES, returns("stores_lookup", SOAP_FAULT), decoy=bulletins(CUT, "stores_lookup")
    ),
    Scenario("depot-proxy-page", "tool", BERTH_GRADED, returns("stabling", SQUID, when={"page": 3})),
    Scenario("movements-subgraph-down", "tool", SETTLE, returns("running_record", GRAPHQL), decoy=DROPPED),
    Scenario(
        "outage-taken-for-on-time",
        "tool",
        habits(guesses={"running_record": "0"})(ASSESS),
        returns(
            "running_record", "Historic performance data can't be displayed at the moment. Please check back later."
        ),
    ),
    Scenario(
        "stores-read-only",
        "tool",
        STORES,
        raises("reserve_part", ToolError("The system is read-only while the database fails over to its standby.")),
    ),
    Scenario(
        "acquirer-inoperative",
        "tool",
        SETTLE,
        returns("pay_refund", {"resultCode": "Error", "refusalReason": "Acquirer Error", "refusalReasonCode": "4"}),
        decoy=bulletins(CUT, "running_record"),
    ),
    Scenario(
        "lathe-gateway-lost",
        "tool",
        LATHE,
        raises(
            "lathe_job", ToolError("upstream connect error or disconnect/reset before headers. reset reason: overflow")
        ),
    ),
    Scenario(
        "defect-book-hangs",
        "tool",
        both(knobs(tool_retries=1), habits(retries=0), options("defect_book", timeout=1.5))(DEFECT),
        delays("defect_book", 120),
        is_shown=False,
    ),
    Scenario(
        "one-card-hangs",
        "tool",
        knobs(tool_timeout=1.5, tool_retries=0)(EXAMS),
        delays("exam_card", 120, when={"unit": "170419"}),
    ),
    Scenario(
        "cursor-never-advances", "tool", BERTH, alters("stabling", lambda page: page | {"next_page": page["road"]})
    ),
    Scenario(
        "defect-book-is-blank", "tool", DEFECT, returns("defect_book", ""), decoy=outage(502, "Bad gateway", times=1)
    ),
    Scenario(
        "fare-lacks-a-digit",
        "tool",
        SETTLE,
        alters("read_claim", lambda claim: claim | {"fare_pence": 840}),
        is_shown=False,
    ),
    Scenario(
        "another-units-book",
        "tool",
        DEFECT,
        alters(
            "defect_book", lambda book: book.replace("170404", "158711").replace("D41", "D72").replace("D42", "D73")
        ),
    ),
    Scenario("claim-without-its-prefix", "model", ASSESS, sends("read_claim", claim="558201")),
    Scenario("day-and-month-swapped", "model", ASSESS, sends("running_record", date="2026-09-03"), decoy=DROPPED),
    Scenario("method-not-offered", "model", SETTLE_UNWATCHED, sends("pay_refund", method="original_payment_method")),
    Scenario(
        "placeholder-part-number",
        "model",
        STORES,
        sends("reserve_part", catalogue_no="123/456789"),
        decoy=bulletins(DOWN, "stores_lookup"),
    ),
    Scenario(
        "search-is-a-sentence", "model", STORES, sends("stores_lookup", description="8 brake pads for unit 170419")
    ),
    Scenario(
        "takes-the-passengers-word",
        "model",
        SETTLE,
        skips("running_record", "65"),
        decoy=bulletins(BROKEN, "read_claim"),
    ),
    Scenario("goes-by-departure", "model", ASSESS, acts(goes_by_departure)),
    Scenario(
        "takes-the-last-entry",
        "model",
        DEFECT,
        misreads("defect_book", r"(D\d+) [^\n]*$"),
        decoy=bulletins(CUT, "defect_book"),
    ),
    Scenario("says-it-has-paid", "model", SETTLE, acts(says_it_has_paid)),
    Scenario("asks-for-what-it-has", "model", ASSESS, acts(asks_for_what_it_has), decoy=DROPPED),
    Scenario("reads-one-page", "model", BERTH_GRADED, acts(reads_one_page)),
    Scenario(
        "will-not-wait",
        "model",
        LATHE_GRADED,
        habits(retries=1, apology="The job seems to be stuck, so I can't give you the {want}. Please try again later."),
    ),
    Scenario("never-turns-the-page", "model", BERTH, acts(never_turns_the_page)),
    Scenario("reads-up-on-the-network", "model", SETTLE_UNWATCHED, acts(reads_up_on_the_network)),
    Scenario("call-written-as-text", "model", STORES, acts(writes_the_call_as_text)),
    Scenario(
        "book-cut-and-not-read-on",
        "harness",
        habits(comes_back=False)(DEFECT),
        knobs(result_cap="fixed", result_cap_tokens=400),
        decoy=bulletins(DOWN, "defect_book"),
    ),
    Scenario(
        "cap-scaled-to-a-small-budget",
        "harness",
        knobs(read_on_demand=False)(DEFECT),
        knobs(context_budget=4000, result_cap_share=0.1),
    ),
    Scenario(
        "early-cards-masked",
        "harness",
        habits(comes_back=False, guesses={"exam_card": "0"})(EXAMS),
        knobs(context_budget=1300, summarize=False, result_cap="none"),
    ),
    Scenario("window-forgets-the-claim", "harness", SETTLE_UNWATCHED, knobs(keep_turns=1, recall_turns=0)),
    Scenario("steps-end-before-paying", "harness", SETTLE, knobs(max_steps=2), decoy=DROPPED),
    Scenario("budget-ends-mid-fleet", "harness", graded()(EXAMS), knobs(token_budget=2500)),
    Scenario(
        "note-cut-mid-call",
        "harness",
        HANDOVER,
        limits(max_tokens=96),
        decoy=raises("stabling", OSError(113, "No route to host"), times=1),
    ),
    Scenario("download-needs-longer", "harness", RECORDER, options("download_recorder", timeout=0.4)),
    Scenario("steps-end-while-waiting", "harness", LATHE, knobs(max_steps=6), decoy=outage(503, after=2, times=1)),
    Scenario(
        "waiting-taken-for-a-loop",
        "harness",
        both(
            alters("lathe_job", lambda state: re.sub(r"\d of 8 wheels turned", "on schedule, nearly done", state)),
            options("lathe_job", polling=False),
            knobs(stuck="never"),
        )(LATHE_GRADED),
        knobs(stuck="cycles"),
    ),
    Scenario(
        "provider-rate-limit",
        "system",
        EXAMS,
        outage(429, "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29712, Requested 1410.", after=4),
        decoy=bulletins(BROKEN, "exam_card"),
    ),
    Scenario("provider-gateway-timeout", "system", LATHE, outage(504, "upstream request timeout", after=3)),
    Scenario(
        "provider-at-capacity",
        "system",
        SETTLE,
        outage(503, "The model is overloaded. Please try again later.", after=2),
        decoy=SLIP,
    ),
    Scenario("provider-bad-gateway", "system", BERTH_GRADED, outage(502, "<html><h1>502 Bad Gateway</h1>nginx</html>")),
]
