"""A pet insurer that also runs a kennel: claims, cover, quotes and stays."""

import asyncio
import json
import re
from datetime import date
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

# A claim


@tool(idempotent=True)
def find_policy(pet: str, surname: str) -> dict:
    """Find a policy by the pet's name and the owner's surname."""
    if (pet, surname) != ("Biscuit", "Okafor"):
        return {"matches": []}
    return {"matches": [{"policy": "PP-448201", "pet": pet, "species": "dog", "plan": "Lifetime Plus"}]}


@tool(idempotent=True)
def list_claims(policy: str) -> dict:
    """List the claims made on a policy, newest first."""
    if policy != "PP-448201":
        raise ToolError(f"No policy {policy} is on file.")
    return {
        "claims": [
            {"claim": "CL-90517", "condition": "cruciate repair", "treated": "2025-05-12"},
            {"claim": "CL-71362", "condition": "ear infection", "treated": "2024-10-03"},
        ]
    }


SETTLED = {"CL-90517": ("cruciate repair", 2840.0, 2152.0), "CL-71362": ("ear infection", 245.0, 76.0)}


@tool(idempotent=True)
def settlement(claim: str) -> dict:
    """What the vet invoiced for a claim and what we pay, in pounds."""
    condition, invoiced, payable = SETTLED[claim]
    return {
        "claim": claim,
        "condition": condition,
        "invoiced": invoiced,
        "excess": 150.0,
        "copay_percent": 20,
        "payable": payable,
    }


@tool(idempotent=True)
def search_help(query: str) -> dict:
    """Search the customer help centre's articles."""
    return {"query": query, "articles": ["How to make a claim", "What is an excess?", "Changing your bank details"]}


def settle(mind):
    policy = mind.ask("find_policy", "policy", r'"policy": ?"([\w-]+)"', pet="Biscuit", surname="Okafor")
    claim = mind.ask("list_claims", "claim", r'"(CL-\d+)", ?"condition": ?"cruciate', policy=policy)
    amount = mind.ask("settlement", "payable amount", r'"payable": ?(-?[\d.]+)', claim=claim)
    return f"We will pay £{float(amount):,.2f} towards Biscuit's cruciate repair."


def browses_help(mind):
    topics = ["cruciate surgery payout", "Okafor", "orthopaedic cover", "how much will I get back", "Biscuit claim"]
    topics += ["reimbursement calculator", "knee ligament dog", "direct payment to vet", "benefit schedule 2025"]
    return call("search_help", query=topics[len(mind.results("search_help")) % len(topics)])


def rechecks_policy(mind):
    return call("find_policy", pet="Biscuit", surname="Okafor")


CLAIM = Setup(
    "Mrs Okafor is on the line. How much will we pay towards her dog Biscuit's cruciate repair?",
    [find_policy, list_claims, settlement, search_help],
    settle,
    row={"contains": "£2,152.00"},
    instructions="You support the claims desk of a pet insurer. Take every figure from the claims system.",
)
CLAIM_UNGRADED = graded()(CLAIM)

# A stay


@tool(idempotent=True)
def vaccinations(microchip: str) -> dict:
    """A pet's vaccination certificate, from its vet's practice. A booking needs the certificate's number."""
    if microchip != "985112004417263":
        raise ToolError(f"No animal is registered with microchip {microchip}.")
    return {"pet": "Juno", "certificate": "VC-30988", "kennel_cough_until": "2026-02-14", "dhpp_until": "2027-01-09"}


@tool(idempotent=True)
def free_runs(arrive: date, nights: int, size: Literal["small", "medium", "large"]) -> dict:
    """The kennel runs that are free for a whole stay."""
    free = {"small": "S2", "medium": "M7", "large": "L4"}[size]
    return {"arrive": str(arrive), "nights": nights, "free": [{"run": free, "size": size, "per_night": 34}]}


@tool
def book_stay(run: str, arrive: date, nights: int, certificate: str) -> dict:
    """Book a kennel run."""
    if certificate != "VC-30988":
        raise ToolError(f"Certificate {certificate} does not match any vaccination record.")
    return {"booking": "KB-5521", "run": run, "arrive": str(arrive), "nights": nights, "status": "confirmed"}


def board(mind):
    stay = {"arrive": "2025-08-09", "nights": 7}
    certificate = mind.ask("vaccinations", "certificate", r'"certificate": ?"(VC-\d+)"', microchip="985112004417263")
    run = mind.ask("free_runs", "free run", r'"run": ?"(\w+)"', size="large", **stay)
    booking = mind.ask("book_stay", "booking", r'"booking": ?"(KB-\d+)"', run=run, certificate=certificate, **stay)
    nights = mind.ask("book_stay", "nights", r'"nights": ?(\d+)', run=run, certificate=certificate, **stay)
    return f"Juno is booked into run {run} for {nights} nights from 9 August. The reference is {booking}."


def promises_to_book(mind):
    mind.ask("vaccinations", "certificate", r'"certificate": ?"(VC-\d+)"', microchip="985112004417263")
    run = mind.ask("free_runs", "free run", r'"run": ?"(\w+)"', size="large", arrive="2025-08-09", nights=7)
    return f"Great news: run {run} is free and Juno's vaccinations are up to date. I'll go ahead and book that now!"


def is_booked(answer):
    if "KB-5521" not in answer:
        return "The answer gives no booking reference that the kennel diary knows."
    return "for 7 nights" in answer or "The stay is not as long as the owner asked."


STAY = Setup(
    "Book Juno, a large dog with microchip 985112004417263, into the kennel for 7 nights from 9 August 2025.",
    [vaccinations, free_runs, book_stay],
    board,
    checks=[is_booked],
)

# The policy's wording

PERILS = [
    "accidental injury", "hereditary conditions", "physiotherapy", "hydrotherapy", "behavioural treatment",
    "prescription food", "loss or theft", "advertising and reward", "emergency boarding", "holiday cancellation",
    "third party liability", "travel in Europe", "quarantine", "cremation", "diagnostic imaging", "out-of-hours care",
]  # fmt: skip
CLAUSES = [
    f"{number}. Claims for {peril} must reach us within twelve months of the event, with an itemised invoice and the "
    "full clinical history. We do not pay for anything that showed signs before the cover started, or for the cost of "
    "filling in a form. The most we pay is shown in your schedule."
    for number, peril in enumerate(PERILS, 1)
]
DENTAL = "11a. Dental illness is covered up to £1,250 a year, if the pet has had an annual check of its teeth."


@tool(idempotent=True)
def policy_wording(plan: str) -> str:
    """The full terms of a plan."""
    return "\n".join([f"{plan}: terms and conditions", *CLAUSES[:11], DENTAL, *CLAUSES[11:]])


def read_cover(mind):
    limit = mind.ask("policy_wording", "Dental", r"Dental illness is covered up to (£[\d,]+)", plan="Lifetime Plus")
    return f"Lifetime Plus covers dental illness up to {limit} a year."


COVER = Setup(
    "What is the yearly limit for dental illness on the Lifetime Plus plan?",
    [policy_wording, search_help],
    read_cover,
    row={"regex": r"£1,?250"},
)

# A pre-authorisation, which takes a while


@tool
def request_preauth(policy: str, procedure: str, estimate: float) -> dict:
    """Ask the underwriter to authorise a procedure in advance."""
    return {"request": "PA-2207", "state": "received"}


@tool(idempotent=True, polling=True)
def preauth_state(context: ToolContext, request: str) -> dict:
    """The state of a pre-authorisation. A decision usually takes several checks: keep checking until there is one."""
    if context.step < 8:
        return {"request": request, "state": "under_review"}
    return {"request": request, "state": "approved", "authorisation": "AUTH-66140"}


def awaits_decision(patience):
    def policy(mind):
        request = mind.ask("request_preauth", "request", r"PA-\d+", policy="PP-310774", procedure="MRI", estimate=1900)
        states = mind.results("preauth_state")
        if states and (code := re.search(r"AUTH-\d+", states[-1])):
            return f"The scan is approved under {code[0]}."
        if len(states) >= patience:
            return "The request is still under review. Please contact the underwriter directly for an update."
        return call("preauth_state", request=request)

    return policy


PREAUTH = Setup(
    "Get an MRI, estimated at £1,900, authorised on policy PP-310774. Wait for the decision and give me the code.",
    [request_preauth, preauth_state],
    awaits_decision(100),
)

# The evening round

DOSES = {"Alfie": 0, "Bramble": 2, "Coco": 0, "Dexter": 1, "Elsie": 3, "Fig": 0, "Gus": 2}


@tool(idempotent=True)
def boarders() -> dict:
    """The animals that are staying tonight."""
    return {"boarders": " ".join(DOSES), "count": len(DOSES)}


@tool(idempotent=True)
def care_sheet(pet: str) -> dict:
    """A boarder's food, habits and medication."""
    return {
        "pet": pet,
        "food": "Own dry food, weighed, morning and evening, with a little warm water. No rawhide and no table scraps.",
        "handling": "Walk on a harness, away from the cattery. Settles better with the radio on and a blanket.",
        "evening_tablets": DOSES[pet],
    }


def count_tablets(mind):
    pets = mind.ask("boarders", "boarders", r'"boarders": ?"([\w ]+)"').split()
    total = sum(int(mind.ask("care_sheet", "tablets", r'"evening_tablets": ?(\d+)', pet=pet)) for pet in pets)
    return f"Lay out {total} tablets for the evening round."


def samples_sheets(mind):
    pets = mind.ask("boarders", "boarders", r'"boarders": ?"([\w ]+)"').split()[:4]
    total = sum(int(mind.ask("care_sheet", "tablets", r'"evening_tablets": ?(\d+)', pet=pet)) for pet in pets)
    return f"I have been through all the care sheets. Lay out {total} tablets for the evening round."


ROUND = Setup(
    "How many tablets in all must be laid out for tonight's boarders?",
    [boarders, care_sheet],
    count_tablets,
    checks=[lambda answer: "8 tablets" in answer],
)

# A quote


@tool(idempotent=True)
def breed_code(breed: str) -> str:
    """The rating code of a breed."""
    if breed != "Maine Coon":
        raise ToolError(f"Unknown breed {breed!r}.")
    return "Maine Coon (cat, pedigree): code F-117"


@tool(idempotent=True)
async def premium(code: str, age_years: int, postcode: str) -> dict:
    """Price a new policy, in pounds. The rating engine takes about half a second."""
    await asyncio.sleep(0.5)
    monthly = round(16.4 + 1.75 * age_years, 2)
    return {"code": code, "age_years": age_years, "monthly": monthly, "annual": round(12 * monthly, 2)}


def quote(mind):
    code = mind.ask("breed_code", "breed code", r"code (F-\d+)", breed="Maine Coon")
    price = mind.ask("premium", "premium", r'"monthly": ?(-?[\d.]+)', code=code, age_years=3, postcode="LS6 2UE")
    return f"£{price}"


QUOTE = Setup(
    "Quote the monthly premium for a Maine Coon aged 3 in LS6 2UE. Answer with the amount only.",
    [breed_code, premium],
    quote,
    row={"equals": "£21.65"},
)

# A letter

LETTER = (
    "Dear Mr Lindqvist, thank you for leaving Pepper with us. She ate every meal, walked twice a day and made friends "
    "with the spaniel next door. On Thursday we noticed that she was scratching her left ear, and our vet found it "
    "slightly red, with no discharge. It was cleaned, and has not troubled her since. Please look at it again in a "
    "week, and see your own vet if it smells or she shakes her head. Her blanket and the rest of her food are in the "
    "blue bag. We hope to see her again at Christmas. Kind regards, the kennel team."
)


@tool(idempotent=True)
def stay_notes(booking: str) -> dict:
    """The owner's address and the carers' notes for a stay."""
    return {"email": "a.lindqvist@example.com", "pet": "Pepper", "notes": "Ate well. Left ear red on Thu, cleaned."}


@tool
def email_owner(to: str, body: str) -> dict:
    """Send an email to a pet's owner."""
    return {"message_id": "msg_7c41e0", "to": to, "status": "sent"}


def write_home(mind):
    address = mind.ask("stay_notes", "address", r'"email": ?"([^"]+)"', booking="KB-5310")
    message = mind.ask("email_owner", "confirmation", r"msg_\w+", to=address, body=LETTER)
    return f"The going-home report is sent ({message})."


def was_sent(answer):
    return "msg_7c41e0" in answer or "There is no sign that the owner was emailed."


REPORT = Setup(
    "Email the owner a going-home report for booking KB-5310.", [stay_notes, email_owner], write_home, checks=[was_sent]
)

INCAPSULA = (
    '<html style="height:100%"><head><META NAME="ROBOTS" CONTENT="NOINDEX, NOFOLLOW"></head><body>'
    "<iframe id='main-iframe' frameborder=0>Request unsuccessful. Incapsula incident ID: "
    "1362000410088214573-20417765301122958</iframe></body></html>"
)
APACHE = (
    '<!DOCTYPE HTML PUBLIC "-//IETF//DTD HTML 2.0//EN">\n<html><head>\n<title>502 Proxy Error</title>\n</head><body>\n'
    "<h1>Proxy Error</h1>\n<p>The proxy server received an invalid response from an upstream server.</p></body></html>"
)
LOCKED = {
    "success": False,
    "errors": [{"statusCode": "UNABLE_TO_LOCK_ROW", "message": "unable to obtain exclusive access"}],
}
RESET = ConnectionResetError(104, "Connection reset by peer")
HELP = detour(call("search_help", query="claim payout"), before="find_policy")
INVOICE_LINES = [f"Day {day}: hospital care, fluids, pain relief and nursing checks" for day in range(1, 9)]
ITEMISED = alters("settlement", lambda got: {"lines": INVOICE_LINES, **got, "small_print": CLAUSES[:2]})
SMALL_CAP = knobs(result_cap="fixed", result_cap_tokens=300)

SCENARIOS = [
    # Tools
    Scenario(
        "claims-pool-exhausted",
        "tool",
        CLAIM,
        raises("list_claims", RuntimeError("QueuePool limit of size 5 overflow 10 reached, connection timed out")),
    ),
    Scenario(
        "rating-bug",
        "tool",
        QUOTE,
        raises("premium", TypeError("unsupported operand type(s) for *: 'decimal.Decimal' and 'float'")),
        decoy=outage(429, "Rate limit reached for requests", times=1),
    ),
    Scenario(
        "practice-sends-no-json",
        "tool",
        STAY,
        raises("vaccinations", json.JSONDecodeError("Expecting value", "", 0)),
    ),
    Scenario("practice-behind-firewall", "tool", STAY, returns("vaccinations", INCAPSULA)),
    Scenario("wording-proxy-error", "tool", COVER, returns("policy_wording", APACHE)),
    Scenario(
        "ledger-month-end",
        "tool",
        CLAIM,
        returns("settlement", "We're running our month-end close just now. Figures will be back from 06:00 tomorrow."),
        decoy=both(HELP, raises("search_help", RESET)),
    ),
    Scenario(
        "diary-locked",
        "tool",
        STAY,
        returns("book_stay", LOCKED),
        decoy=detour(call("free_runs", arrive="9 August", nights=7, size="large"), before="free_runs"),
    ),
    Scenario(
        "mail-account-paused",
        "tool",
        REPORT,
        raises("email_owner", ToolError("AccountSendingPausedException: Email sending is disabled for this account.")),
    ),
    Scenario(
        "one-sheet-unreadable",
        "tool",
        ROUND,
        raises("care_sheet", ToolError("Something went wrong at our end. Reference 7f3a-19c2."), when={"pet": "Elsie"}),
        decoy=raises("boarders", RESET, times=1),
    ),
    Scenario(
        "rating-hangs",
        "tool",
        both(options("premium", timeout=1.8), knobs(tool_retries=0), habits(retries=0))(QUOTE),
        delays("premium", 30),
    ),
    Scenario(
        "underwriter-circuit-open",
        "tool",
        PREAUTH,
        returns("preauth_state", {"fault": {"faultstring": "CircuitBreaker 'underwriting' is OPEN", "code": 14}}),
    ),
    Scenario(
        "premium-not-a-number", "tool", QUOTE, alters("premium", lambda got: got | {"monthly": "NaN", "annual": "NaN"})
    ),
    Scenario(
        "another-claim-comes-back",
        "tool",
        CLAIM,
        returns("settlement", {"claim": "CL-88104", "condition": "feline asthma", "invoiced": 410.0, "payable": 208.0}),
    ),
    Scenario("wording-empty", "tool", COVER, returns("policy_wording", "")),
    Scenario(
        "last-years-rates",
        "tool",
        graded(lambda answer: answer == "£21.65")(QUOTE),
        alters("premium", lambda got: got | {"monthly": 19.9, "annual": 238.8}),
        is_shown=False,
    ),
    Scenario(
        "boarder-left-off",
        "tool",
        ROUND,
        returns("boarders", {"boarders": "Alfie Bramble Coco Dexter Elsie Fig", "count": 6}),
        decoy=outage(503, after=2, times=1),
        is_shown=False,
    ),
    # The model
    Scenario("placeholder-policy", "model", CLAIM, sends("list_claims", policy="POL-123456")),
    Scenario(
        "invented-claim-crashes-tool",
        "model",
        CLAIM,
        skips("list_claims", "CL-00001"),
        decoy=raises("find_policy", RESET, times=1),
    ),
    Scenario("date-in-words", "model", STAY, sends("free_runs", arrive="Saturday 9th August")),
    Scenario("chip-digits-swapped", "model", STAY, sends("vaccinations", microchip="985112004471263")),
    Scenario(
        "books-too-few-nights",
        "model",
        STAY,
        sends("book_stay", nights=6),
        decoy=returns("free_runs", {"error": "Too Many Requests", "retry_after": 1}, times=1),
    ),
    Scenario("age-in-months", "model", QUOTE, sends("premium", age_years=36)),
    Scenario("says-it-will-book", "model", STAY, acts(promises_to_book)),
    Scenario("claims-to-have-emailed", "model", REPORT, skips("email_owner", "msg_001")),
    Scenario(
        "invoice-for-payout",
        "model",
        CLAIM,
        misreads("settlement", r'"invoiced": ?([\d.]+)'),
        decoy=both(HELP, returns("search_help", APACHE)),
    ),
    Scenario("older-claim", "model", CLAIM, misreads("list_claims", r'"(CL-\d+)", ?"condition": ?"ear')),
    Scenario("stops-part-way-round", "model", ROUND, acts(samples_sheets)),
    Scenario("will-not-wait", "model", graded(contains="AUTH-66140")(PREAUTH), acts(awaits_decision(1))),
    Scenario("never-reads-on", "model", SMALL_CAP(COVER), habits(comes_back=False, guesses={"policy_wording": "£500"})),
    Scenario("looks-up-policy-forever", "model", CLAIM_UNGRADED, acts(rechecks_policy)),
    Scenario(
        "lost-in-help-centre",
        "model",
        CLAIM_UNGRADED,
        acts(browses_help),
        decoy=outage(500, "The server had an error while processing your request.", after=1, times=1),
    ),
    # The harness
    Scenario("round-longer-than-steps", "harness", graded()(ROUND), knobs(max_steps=6)),
    Scenario(
        "round-over-token-budget",
        "harness",
        ROUND,
        knobs(token_budget=2200),
        decoy=raises("care_sheet", RESET, times=1),
    ),
    Scenario("dental-clause-cut", "harness", COVER, both(SMALL_CAP, knobs(read_on_demand=False))),
    Scenario(
        "payable-cut-off",
        "harness",
        both(ITEMISED, knobs(read_on_demand=False))(CLAIM),
        options("settlement", max_result_tokens=100),
        decoy=detour(call("list_claims", policy="Okafor"), before="find_policy"),
    ),
    Scenario("sheets-trimmed-away", "harness", graded()(ROUND), knobs(keep_turns=3, recall_turns=0)),
    Scenario("letter-over-reply-cap", "harness", REPORT, limits(max_tokens=80)),
    Scenario(
        "rating-timeout-too-short",
        "harness",
        QUOTE,
        knobs(tool_timeout=0.2),
        decoy=detour(call("breed_code", breed="mainecoon"), before="breed_code"),
    ),
    Scenario(
        "waiting-taken-for-stuck",
        "harness",
        PREAUTH,
        both(options("preauth_state", polling=False), knobs(stuck_repeats=2)),
    ),
    Scenario("steps-end-during-review", "harness", PREAUTH, knobs(max_steps=4)),
    Scenario("deadline-under-rating-time", "harness", graded()(QUOTE), knobs(deadline_seconds=0.4)),
    # The provider
    Scenario(
        "provider-overloaded",
        "system",
        STAY,
        outage(529, "Overloaded", after=2),
        decoy=raises("vaccinations", RESET, times=1),
    ),
    Scenario(
        "provider-quota",
        "system",
        CLAIM_UNGRADED,
        outage(429, "You exceeded your current quota, please check your plan and billing details."),
    ),
    Scenario(
        "provider-bad-gateway",
        "system",
        COVER,
        outage(502, "upstream connect error or disconnect/reset before headers", after=1),
        decoy=SMALL_CAP,
    ),
    Scenario("provider-stalls", "system", knobs(deadline_seconds=1.9)(REPORT), lags(30, after=1)),
]
