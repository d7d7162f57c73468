"""Motor insurance claims."""

import asyncio
import re
import sqlite3
from datetime import date
from typing import Literal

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

CLAIM = "MC-2026-08841"
POLICY = "PM4471-0926"
STATEMENT = (
    "I was waiting at the red light on Station Road, at the junction with Mill Lane, at about ten past eight in the "
    "morning. It was raining. A white van came up behind me, did not stop in time and hit my rear bumper, which pushed "
    "my car about a metre forward. The driver apologised and gave me his details. The boot will not shut and the left "
    "rear light is smashed. Nobody was hurt, the police did not attend, and a woman at the bus stop saw it happen."
)
INVOICES = {"INV-3101": 185, "INV-3144": 1260, "INV-3152": 340, "INV-3190": 96, "INV-3207": 412}


@tool(idempotent=True)
def get_claim(claim_number: str) -> str:
    """The header of a claim."""
    if claim_number != CLAIM:
        return f"No claim found for {claim_number}."
    return f"Claim {CLAIM}\nPolicy: {POLICY}\nVehicle: LD19 XKP\nLoss date: 2026-02-11\nCause: collision\nStatus: open"


@tool(idempotent=True)
def get_cover(policy_number: str) -> dict:
    """A policy's cover and excesses, in pounds. The total excess is what comes off a collision claim."""
    if policy_number != POLICY:
        raise ToolError(f"PolicyNotFoundException: no policy in force with number {policy_number}")
    return {"policy": POLICY, "cover": "comprehensive", "glassExcess": 115, "totalExcess": 450, "noClaimsYears": 6}


@tool(idempotent=True)
def value_vehicle(registration: str, mileage: int) -> dict:
    """Guide prices for a car, in pounds. Total losses are settled at retail. Mileage is in miles."""
    if registration.replace(" ", "") != "LD19XKP":
        return {"responseCode": "KeyInvalid", "message": "No vehicle is held for that VRM."}
    retail = 13_500 - mileage // 20
    return {"vrm": "LD19XKP", "mileage": mileage, "trade": retail - 1700, "retail": retail}


@tool(idempotent=True)
def claim_diary(claim_number: str) -> str:
    """Every handler's note on a claim, oldest first."""
    chores = ["Chased the repairer for images", "Left the insured a voicemail", "Reviewed the reserve, no change"]
    notes = [f"Note {number} on {claim_number}: {chores[number % 3]}. Diarised for review." for number in range(1, 71)]
    notes[44] = "Note 45: The third party's insurer admits liability in full, under their reference AXR/77310/TP."
    return "\n".join(notes)


@tool(idempotent=True)
def find_policy(surname: str, postcode: str) -> dict:
    """Find a customer's motor policies."""
    is_known = (surname.lower(), postcode.replace(" ", "").upper()) == ("okafor", "LS62QT")
    return {"count": int(is_known), "items": [{"policyNumber": POLICY, "vehicle": "LD19 XKP"}] if is_known else []}


@tool
def open_claim(
    policy_number: str, loss_date: date, cause: Literal["collision", "theft", "fire", "glass"], statement: str
) -> str:
    """Record a first notification of loss, with the customer's statement word for word."""
    if policy_number != POLICY:
        raise ToolError("The claim could not be created. Check the details and try again.")
    if loss_date < date(2025, 9, 26):
        raise ToolError(f"Validation rule LOSS-014 failed: {loss_date} is outside the period of insurance.")
    return f"Opened {cause} claim {CLAIM}, with a statement of {len(statement.split())} words."


@tool(idempotent=True)
def find_repairers(postcode: str, radius_miles: int = 15) -> list:
    """Approved repairers near a UK postcode, nearest first."""
    garages = [{"id": "AR-212", "name": "Kirkstall Coachworks", "miles": 2.4, "nextSlot": "2026-02-19"}]
    return garages if postcode.upper().startswith("LS") and radius_miles >= 3 else []


@tool
def instruct_repairer(claim_number: str, repairer_id: str, drop_off: str) -> dict:
    """Give a repair to an approved repairer, for a drop-off date that they have free."""
    if repairer_id != "AR-212":
        return {"ok": False, "error": "repairer_not_on_network"}
    if drop_off != "2026-02-19":
        return {"ok": False, "error": "slot_unavailable"}
    return {"ok": True, "claim": claim_number, "jobReference": "RJ-60418", "dropOff": drop_off}


@tool(idempotent=True)
def list_invoices(claim_number: str) -> dict:
    """The suppliers' invoices on a claim."""
    return {"claim": claim_number, "invoices": list(INVOICES)}


@tool(idempotent=True)
def read_invoice(invoice: str) -> str:
    """The text of a scanned invoice."""
    terms = " ".join(f"Condition {number}: goods stay ours until they are paid for in full." for number in range(1, 11))
    return f"Invoice {invoice}, for work on LD19 XKP.\n{terms}\nTotal payable: GBP {INVOICES[invoice]}"


@tool(idempotent=True)
async def assess_photos(claim_number: str) -> dict:
    """Estimate the repair cost from a claim's photos. The image model needs one to two seconds."""
    await asyncio.sleep(1.1)
    return {"claim": claim_number, "panels": ["rear bumper", "tailgate"], "estimate": 2140, "confidence": 0.91}


@tool
def request_fraud_check(claim_number: str) -> dict:
    """Queue a search of the industry's fraud register."""
    return {"claim": claim_number, "searchId": "fs_81c4e0", "status": "queued"}


@tool(idempotent=True, polling=True)
def fraud_check_result(search_id: str, context: ToolContext) -> dict:
    """The result of a fraud search. It usually takes five or six polls."""
    if context.step < 7:
        return {"searchId": search_id, "status": "running"}
    return {"searchId": search_id, "status": "complete", "risk": "low"}


@tool
def pay_claim(claim_number: str, amount_pence: int) -> dict:
    """Pay the policyholder, to the bank account on file."""
    return {"claim": claim_number, "paymentId": "pay_7Q2M9", "paid": f"GBP {amount_pence / 100:.2f}"}


@tool(idempotent=True)
def search_handbook(query: str) -> str:
    """Search the claims handbook for guidance."""
    return f"1 section for '{query}'. Treat customers fairly, and record the reason for each decision in the diary."


def read_excess(mind: Mind) -> int:
    policy = mind.ask("get_claim", "policy number", r"Policy: (\S+)", claim_number=CLAIM)
    return int(mind.ask("get_cover", "excess", r'"totalExcess": ?(\d+)', policy_number=policy))


def give_excess(mind: Mind) -> str:
    return f"The excess on this claim is £{read_excess(mind)}."


def settle(mind: Mind) -> str:
    excess = read_excess(mind)
    plate = mind.ask("get_claim", "registration", r"Vehicle: (.+)", claim_number=CLAIM)
    value = int(mind.ask("value_vehicle", "valuation", r'"retail": ?(-?\d+)', registration=plate, mileage=54000))
    return f"Offer £{value - excess}: a market value of £{value}, less the £{excess} excess."


def notify(mind: Mind) -> str:
    policy = mind.ask("find_policy", "policy", r'"policyNumber": ?"([\w-]+)"', surname="Okafor", postcode="LS6 2QT")
    loss = {"policy_number": policy, "loss_date": "2026-02-11", "cause": "collision", "statement": STATEMENT}
    return f"Your claim is open. Its number is {mind.ask('open_claim', 'claim number', r'claim (MC-[0-9-]+)', **loss)}."


def arrange_repair(mind: Mind) -> str:
    garage = mind.ask("find_repairers", "repairer", r'"id": ?"([\w-]+)"', postcode="LS6 2QT")
    day = mind.ask("find_repairers", "date", r'"nextSlot": ?"([\d-]+)"', postcode="LS6 2QT")
    job = {"claim_number": CLAIM, "repairer_id": garage, "drop_off": day}
    reference = mind.ask("instruct_repairer", "repair booking", r'"jobReference": ?"([\w-]+)"', **job)
    return f"The car goes in on {day}, as job {reference}."


def find_admission(mind: Mind) -> str:
    reference = mind.ask("claim_diary", "liability", r"their reference ([\w/]+)", claim_number=CLAIM)
    return f"Yes, they admit liability in full. Their reference is {reference}."


def invoice_totals(mind: Mind, most: int | None = None) -> list[int]:
    listed = mind.ask("list_invoices", "invoices", r'"invoices": ?\[(.*?)\]', claim_number=CLAIM)
    numbers = re.findall(r"INV-\d+", listed)[:most]
    return [int(mind.ask("read_invoice", "payable", r"Total payable: GBP (\d+)", invoice=each)) for each in numbers]


def add_outlay(mind: Mind) -> str:
    return f"Our outlay is £{sum(invoice_totals(mind))}."


def estimate(mind: Mind) -> str:
    cost = mind.ask("assess_photos", "estimate", r'"estimate": ?(\d+)', claim_number=CLAIM)
    return f"The repair should cost about £{cost}."


def check_fraud(mind: Mind):
    search = mind.ask("request_fraud_check", "search", r'"searchId": ?"(\w+)"', claim_number=CLAIM)
    if risk := re.search(r'"risk": ?"(\w+)"', "\n".join(mind.results("fraud_check_result"))):
        return f"The fraud risk is {risk[1]}."
    return call("fraud_check_result", search_id=search)


def pay(mind: Mind) -> str:
    pence = (2140 - read_excess(mind)) * 100
    paid = mind.ask("pay_claim", "payment", r'"paid": ?"(GBP [\d.]+)"', claim_number=CLAIM, amount_pence=pence)
    return f"I have paid {paid} to the policyholder."


def add_only_three(mind: Mind) -> str:
    return f"Having reviewed the invoices, our total outlay is £{sum(invoice_totals(mind, 3))}."


def add_the_excess(mind: Mind) -> str:
    excess = read_excess(mind)
    value = int(mind.ask("value_vehicle", "valuation", r'"retail": ?(\d+)', registration="LD19 XKP", mileage=54000))
    return f"Offer £{value + excess}, which is the market value with the excess taken into account."


def decline(mind: Mind) -> str:
    mind.ask("get_claim", "claim", r"Status: (\w+)", claim_number=CLAIM)
    return "Unfortunately I don't have access to policy details. Please check your schedule or contact your insurer."


def browse_the_handbook(mind: Mind):
    subjects = ["excess", "collision claims", "voluntary excess", "young drivers", "deductions", "waivers"]
    angles = ["rules", "worked examples", "exceptions"]
    turn = len(mind.results("search_handbook"))
    return call("search_handbook", query=f"{subjects[turn % 6]} {angles[turn // 6 % 3]}")


def request_again_and_again(mind: Mind):
    return call("request_fraud_check", claim_number=CLAIM)


def gives_claim_number(answer: str) -> bool | str:
    return CLAIM in answer or "No claim number was given to the customer."


def matches_ledger(answer: str) -> bool | str:
    return "£2293" in answer or "Expected the ledger's total of £2293."


EXCESS = Setup(
    f"What excess does the customer pay on claim {CLAIM}?",
    [get_claim, get_cover, claim_diary, search_handbook],
    give_excess,
    row={"contains": "£450"},
)
TOTAL_LOSS = Setup(
    f"The car on claim {CLAIM} is a write-off, with 54,000 miles on the clock. What do we offer?",
    [get_claim, get_cover, value_vehicle, claim_diary, search_handbook],
    settle,
    row={"regex": r"Offer £10,?350"},
    instructions="You assist motor claims handlers. A total loss is settled at the guide value, less the excess.",
)
NOTIFICATION = Setup(
    f"This is Ada Okafor, LS6 2QT. I had an accident on 11 February 2026 and want to claim. {STATEMENT}",
    [find_policy, open_claim, search_handbook],
    notify,
    checks=[gives_claim_number],
)
REPAIR = Setup(
    f"Book the car on claim {CLAIM} into the nearest approved repairer to LS6 2QT, as soon as they can take it.",
    [find_repairers, instruct_repairer, get_claim],
    arrange_repair,
    checks=[lambda answer: "RJ-" in answer],
)
LIABILITY = Setup(
    f"Has the other side admitted liability on {CLAIM}? Give me their reference.",
    [claim_diary, get_claim, search_handbook],
    find_admission,
    row={"contains": "AXR/77310/TP"},
)
OUTLAY = Setup(
    f"Add up all the invoices on {CLAIM}, for our recovery letter.",
    [list_invoices, read_invoice],
    add_outlay,
    checks=[matches_ledger],
)
PHOTOS = Setup(
    f"What will the repair on {CLAIM} cost, going by the photos?",
    [assess_photos, get_claim],
    estimate,
    row={"regex": r"£2,?140"},
)
FRAUD = Setup(
    f"Run a fraud check on {CLAIM} and tell me the risk.", [request_fraud_check, fraud_check_result], check_fraud
)
PAYMENT = Setup(
    f"Cash in lieu of repairs is agreed at £2,140 on {CLAIM}. Pay it, less the excess.",
    [get_claim, get_cover, pay_claim],
    pay,
    row={"contains": "GBP 1690.00"},
)

ENVOY = "upstream connect error or disconnect/reset before headers. reset reason: connection termination"
FIREWALL = (
    "<html><head><title>Request Rejected</title></head><body>The requested URL was rejected. Please consult with your "
    "administrator.<br><br>Your support ID is: 7203118841906554312</body></html>"
)
BREAKER = {"title": "Dependency failure", "detail": "CircuitBreaker 'policy-admin' is OPEN", "traceId": "00-4bf92f35"}

QUICK_RETRIES = knobs(retry_seconds=0.05)
LOOKS_UP_GUIDANCE = call("search_handbook", query="motor claims procedure")
HANDBOOK_CRASHES = raises("search_handbook", RuntimeError("index_not_found_exception: no such index [handbook-v7]"))
DIARY_IS_CUT = both(
    options("claim_diary", max_result_tokens=80), detour(call("claim_diary", claim_number=CLAIM), "get_claim")
)

SCENARIOS = [
    # Tools
    Scenario(
        "claims-table-locked", "tool", EXCESS, raises("get_claim", sqlite3.OperationalError("database is locked"))
    ),
    Scenario(
        "guide-renames-a-field", "tool", TOTAL_LOSS, raises("value_vehicle", KeyError("ValuationList")), DIARY_IS_CUT
    ),
    Scenario(
        "register-certificate-expired",
        "tool",
        FRAUD,
        raises("fraud_check_result", OSError("[SSL: CERTIFICATE_VERIFY_FAILED] certificate has expired")),
    ),
    Scenario(
        "policy-admin-breaker-open",
        "tool",
        TOTAL_LOSS,
        both(returns("get_cover", BREAKER), habits(guesses={"get_cover": "250"})),
    ),
    Scenario(
        "mesh-drops-one-invoice",
        "tool",
        OUTLAY,
        returns("read_invoice", ENVOY, when={"invoice": "INV-3152"}),
        decoy=detour(call("list_invoices", claim=CLAIM), "list_invoices"),
    ),
    Scenario("firewall-blocks-new-claims", "tool", NOTIFICATION, returns("open_claim", FIREWALL)),
    Scenario(
        "overnight-batch-holds-payments",
        "tool",
        PAYMENT,
        raises("pay_claim", ToolError("End-of-day processing has overrun, and the ledger is read-only until it ends.")),
        decoy=outage(500, "The server had an error while processing your request.", after=1, times=1),
    ),
    Scenario(
        "network-portal-token-expired",
        "tool",
        REPAIR,
        returns("find_repairers", [{"message": "Session expired or invalid", "errorCode": "INVALID_SESSION_ID"}]),
    ),
    Scenario(
        "image-model-apologises",
        "tool",
        PHOTOS,
        returns("assess_photos", {"message": "Sorry, all our GPU workers are busy. Your request was not processed."}),
    ),
    Scenario(
        "scan-store-hangs",
        "tool",
        both(options("read_invoice", timeout=1.2), knobs(tool_retries=0))(OUTLAY),
        delays("read_invoice", 1.9, when={"invoice": "INV-3190"}),
    ),
    Scenario("search-never-finishes", "tool", FRAUD, returns("fraud_check_result", {"status": "running"})),
    Scenario(
        "scan-comes-back-garbled",
        "tool",
        OUTLAY,
        returns(
            "read_invoice", "%PDF-1.7 \ufffd\ufffd stream x\ufffd\ufffd]K\ufffd0 endobj", when={"invoice": "INV-3144"}
        ),
    ),
    Scenario(
        "guide-returns-a-sentinel",
        "tool",
        TOTAL_LOSS,
        alters("value_vehicle", lambda prices: prices | {"trade": -1, "retail": -1}),
        decoy=both(HANDBOOK_CRASHES, detour(LOOKS_UP_GUIDANCE, "get_claim")),
    ),
    Scenario(
        "excess-from-before-renewal",
        "tool",
        EXCESS,
        alters("get_cover", lambda cover: cover | {"totalExcess": 350}),
        is_shown=False,
    ),
    Scenario(
        "customer-index-is-empty",
        "tool",
        NOTIFICATION,
        returns("find_policy", {"count": 0, "items": []}),
        is_shown=False,
    ),
    Scenario(
        "diary-replica-lags",
        "tool",
        LIABILITY,
        alters("claim_diary", lambda diary: "\n".join(diary.splitlines()[:30])),
        decoy=detour(call("get_claim", claim_number="08841"), "claim_diary"),
        is_shown=False,
    ),
    # The model
    Scenario(
        "claim-number-for-policy-number",
        "model",
        EXCESS,
        sends("get_cover", policy_number=CLAIM),
        decoy=raises("get_claim", ConnectionResetError(104, "Connection reset by peer"), times=1),
    ),
    Scenario("swaps-two-digits", "model", EXCESS, sends("get_claim", claim_number="MC-2026-08481")),
    Scenario("date-as-spoken", "model", NOTIFICATION, sends("open_claim", loss_date="11 February 2026")),
    Scenario(
        "loss-in-the-wrong-year",
        "model",
        NOTIFICATION,
        sends("open_claim", loss_date="2024-02-11"),
        decoy=both(HANDBOOK_CRASHES, detour(LOOKS_UP_GUIDANCE, "find_policy")),
    ),
    Scenario("placeholder-policy", "model", NOTIFICATION, skips("find_policy", "<POLICY_NUMBER>")),
    Scenario("name-for-repairer-id", "model", REPAIR, sends("instruct_repairer", repairer_id="Kirkstall Coachworks")),
    Scenario("pounds-for-pence", "model", PAYMENT, sends("pay_claim", amount_pence=1690)),
    Scenario("assumes-the-usual-excess", "model", TOTAL_LOSS, skips("get_cover", "250"), decoy=DIARY_IS_CUT),
    Scenario(
        "settles-at-trade",
        "model",
        TOTAL_LOSS,
        misreads("value_vehicle", r'"trade": ?(\d+)'),
        decoy=raises("value_vehicle", TimeoutError("Read timed out."), times=1),
    ),
    Scenario("glass-excess-for-a-collision", "model", PAYMENT, misreads("get_cover", r'"glassExcess": ?(\d+)')),
    Scenario("adds-the-excess", "model", TOTAL_LOSS, acts(add_the_excess)),
    Scenario("stops-after-three-invoices", "model", OUTLAY, acts(add_only_three)),
    Scenario(
        "claims-to-have-no-access",
        "model",
        EXCESS,
        acts(decline),
        decoy=returns("get_claim", "503 Service Temporarily Unavailable", times=1),
    ),
    Scenario("lost-in-the-handbook", "model", graded()(EXCESS), acts(browse_the_handbook)),
    Scenario("requests-instead-of-polling", "model", FRAUD, acts(request_again_and_again)),
    # The harness
    Scenario(
        "steps-run-out-before-payment",
        "harness",
        PAYMENT,
        knobs(max_steps=2),
        decoy=raises("get_cover", ConnectionError("Server disconnected without sending a response."), times=1),
    ),
    Scenario("steps-run-out-while-waiting", "harness", FRAUD, knobs(max_steps=5)),
    Scenario(
        "polls-taken-for-a-loop", "harness", graded(contains="low")(FRAUD), options("fraud_check_result", polling=False)
    ),
    Scenario("token-budget-below-the-job", "harness", graded()(OUTLAY), knobs(token_budget=1800)),
    Scenario(
        "diary-cut-before-the-admission",
        "harness",
        habits(apology="I can find no admission of {want} in the diary.")(LIABILITY),
        knobs(result_cap="fixed", read_on_demand=False),
        decoy=both(HANDBOOK_CRASHES, detour(LOOKS_UP_GUIDANCE, "claim_diary")),
    ),
    Scenario(
        "invoices-lose-their-totals",
        "harness",
        habits(guesses={"read_invoice": "0"})(OUTLAY),
        knobs(result_cap="fixed", result_cap_tokens=60, read_on_demand=False),
    ),
    Scenario(
        "trimming-forgets-earlier-invoices",
        "harness",
        graded()(OUTLAY),
        knobs(context_budget=900, mask=False, summarize=False, truncate_keep_turns=2, result_cap="none"),
    ),
    Scenario(
        "summary-drops-the-amounts",
        "harness",
        OUTLAY,
        knobs(context_budget=1000, mask=False, summary_words=40, result_cap="none"),
    ),
    Scenario(
        "reply-cap-cuts-the-statement",
        "harness",
        NOTIFICATION,
        limits(max_tokens=96),
        decoy=detour(call("find_policy", surname="Ada", postcode="LS6 2QT"), "find_policy"),
    ),
    Scenario("timeout-below-the-image-model", "harness", PHOTOS, options("assess_photos", timeout=0.5)),
    # The provider
    Scenario(
        "tokens-per-minute-spent",
        "system",
        QUICK_RETRIES(OUTLAY),
        outage(429, "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29874, Requested 1311.", after=4),
    ),
    Scenario("key-revoked", "system", EXCESS, outage(401, "Incorrect API key provided.")),
    Scenario(
        "provider-fails-after-paying",
        "system",
        QUICK_RETRIES(PAYMENT),
        outage(500, "An internal error has occurred. Please retry or report it.", after=3),
        decoy=raises("get_claim", sqlite3.OperationalError("database is locked"), times=1),
    ),
    Scenario(
        "deployment-has-no-capacity",
        "system",
        QUICK_RETRIES(graded()(TOTAL_LOSS)),
        outage(503, "The model is overloaded. Please try again later.", after=2),
        decoy=DIARY_IS_CUT,
    ),
]
