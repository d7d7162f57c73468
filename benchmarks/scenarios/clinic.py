"""A veterinary clinic's front desk. Written without sight of the blame rules or of the other domains."""

import asyncio
import json
import re
from datetime import date

from benchmarks.scenarios import (
    Mind,
    Scenario,
    Setup,
    acts,
    alters,
    both,
    delays,
    detour,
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
from harness.testing import Line, call

PATIENTS = {
    ("Biscuit", "Okafor"): {"patient": "PT-20417", "species": "dog", "weight_kg": 18.4},
    ("Biscuit", "Lindqvist"): {"patient": "PT-18832", "species": "rabbit", "weight_kg": 1.9},
    ("Miso", "Tanaka"): {"patient": "PT-30951", "species": "cat", "weight_kg": 4.2},
}
CHARGES = {"PT-20417": (214.5, 80.0), "PT-18832": (61.0, 20.0), "PT-30951": (96.0, 96.0)}
KENNELS = ["Juno", "Pickle", "Otis", "Wren", "Mabel", "Tofu"]
DISCHARGE = (
    "Miso had two teeth taken out today and woke up well. Give soft food for ten days, keep her indoors until Monday, "
    "and give the pain relief once a day with a meal. A little pink in her saliva is normal tonight. Ring us at once "
    "if she bleeds, paws at her mouth, or has not eaten by tomorrow evening. Her check-up in a week is free."
)


@tool(idempotent=True)
def find_patient(pet: str, surname: str = "") -> list[dict]:
    """Search the register by a pet's name, and the owner's surname if known. Gives each match's patient number."""
    return [
        {"pet": name, "owner": owner, **record}
        for (name, owner), record in PATIENTS.items()
        if name == pet and surname in ("", owner)
    ]


@tool(idempotent=True)
def open_slots(day: str) -> str:
    """List the free consultations on a day (YYYY-MM-DD), earliest first."""
    if date.fromisoformat(day).weekday() == 6:
        return f"Diary for {day}: the clinic is shut on Sundays."
    return f"Diary for {day}\n10:40 | Dr Haddad | slot S{day[-2:]}-1040\n15:20 | Dr Reyes | slot S{day[-2:]}-1520"


@tool
def book_visit(patient: str, slot: str) -> str:
    """Book a consultation. Takes a patient number from find_patient and a slot from open_slots."""
    if patient not in CHARGES:
        raise ToolError(f"Nobody is registered under {patient}.")
    if not (found := re.fullmatch(r"S(\d\d)-(10|15)(40|20)", slot)):
        raise ToolError(f"The diary could not place {slot}.")
    return f"Confirmed: {patient} on {int(found[1])} March at {found[2]}:{found[3]}, reference V-7731."


@tool(idempotent=True)
def account(patient: str) -> dict:
    """Give what was billed for a patient, what was paid, and what is still owed, in pounds."""
    billed, paid = CHARGES[patient]
    return {"patient": patient, "billed": billed, "paid": paid, "owed": billed - paid}


@tool(idempotent=True)
def read_chart(patient: str) -> str:
    """Give a patient's whole clinical history, oldest first."""
    lines = [
        f"{2019 + month // 12}-{month % 12 + 1:02}-09 Nurse visit. Bright and alert, coat good, nails clipped."
        for month in range(72)
    ]
    lines.insert(40, "2022-04-21 Reaction to amoxicillin, with hives. Allergy recorded: penicillins.")
    return "\n".join([f"History of {patient}", *lines, "End of history."])


@tool(idempotent=True, polling=True)
def lab_report(context: ToolContext, sample: str) -> str:
    """Give the analyser's report on a sample. A panel takes a little while: ask again until it is complete."""
    if context.step < 7:
        return f"Sample {sample}: on the analyser, not complete yet."
    return f"Sample {sample}: complete. Creatinine 142 umol/L, urea 9.1 mmol/L."


@tool(idempotent=True)
async def insurer_cover(patient: str) -> str:
    """Ask the insurer about a patient's policy. Their portal normally takes about 0.3 seconds."""
    await asyncio.sleep(0.3)
    return f"<policy holder='{patient}'><state>in force</state><excess>95</excess></policy>"


@tool(idempotent=True)
def kennel_card(pet: str) -> str:
    """Give a boarding animal's card, with its daily ration."""
    return f"{pet}, run {KENNELS.index(pet) + 1}. Walked and settled. Ration: {120 + 30 * KENNELS.index(pet)} g a day."


@tool
def text_owner(patient: str, message: str) -> dict:
    """Send a text message of up to 600 characters to a patient's owner."""
    return {"patient": patient, "delivery": "sent", "parts": len(message) // 160 + 1}


@tool(idempotent=True)
def notice_board() -> str:
    """Give today's notices for the staff."""
    return "The car park is being relined on Friday. Flea collars are back in stock."


TOOLS = [
    find_patient, open_slots, book_visit, account, read_chart, lab_report, insurer_cover, kennel_card, text_owner,
    notice_board,
]  # fmt: skip


def _patient(mind: Mind, pet: str = "Biscuit", surname: str = "Okafor") -> str:
    return mind.ask("find_patient", "patient number", r'"patient": ?"(PT-\d+)"', pet=pet, surname=surname)


def books(mind: Mind) -> Line:
    patient = _patient(mind)
    slot = mind.ask("open_slots", "free slot", r"slot (S\d+-\d+)", day="2027-03-11")
    when = mind.ask("book_visit", "confirmation", r"on (\d+ March at [\d:]+)", patient=patient, slot=slot)
    return f"Biscuit is booked for {when}."


def bills(mind: Mind) -> Line:
    owed = mind.ask("account", "amount owed", r'"owed": ?([\d.]+)', patient=_patient(mind))
    return f"The balance is £{float(owed):.2f}."


def reads_allergy(mind: Mind) -> Line:
    allergy = mind.ask("read_chart", "Allergy", r"Allergy recorded: (\w+)", patient=_patient(mind))
    return f"Allergies on record: {allergy}."


def waits_for_lab(mind: Mind) -> Line:
    for report in mind.results("lab_report"):
        if found := re.search(r"Creatinine (\d+)", report):
            return f"Her creatinine is {found[1]} umol/L."
    return call("lab_report", sample="B-5528")


def asks_insurer(mind: Mind) -> Line:
    excess = mind.ask("insurer_cover", "excess", r"<excess>(\d+)<", patient=_patient(mind, "Miso", "Tanaka"))
    return f"The excess is £{excess}."


def adds_rations(mind: Mind) -> Line:
    grams = [int(mind.ask("kennel_card", "Ration", r"Ration: (\d+) g", pet=pet)) for pet in KENNELS]
    return f"Weigh out {sum(grams)} g."


def texts(mind: Mind) -> Line:
    patient = _patient(mind, "Miso", "Tanaka")
    mind.ask("text_owner", "delivery receipt", r'"delivery": ?"(sent)"', patient=patient, message=DISCHARGE)
    return "The advice has gone to the owner."


def hunts_other_days(mind: Mind) -> Line:
    """Sees a free slot each time, and never takes it."""
    _patient(mind)
    return call("open_slots", day=f"2027-03-{11 + len(mind.results('open_slots'))}")


def claims_without_sending(mind: Mind) -> Line:
    _patient(mind, "Miso", "Tanaka")
    return "I have texted the advice to Mr Tanaka."


def adds_the_payment(mind: Mind) -> Line:
    patient = _patient(mind)
    billed = mind.ask("account", "amount billed", r'"billed": ?([\d.]+)', patient=patient)
    paid = mind.ask("account", "amount paid", r'"paid": ?([\d.]+)', patient=patient)
    return f"The balance is £{float(billed) + float(paid):.2f}."


def stops_waiting(mind: Mind) -> Line:
    if len(mind.results("lab_report")) < 2:
        return call("lab_report", sample="B-5528")
    return "The lab is unavailable, so I have no creatinine for Miso."


def is_the_earliest(answer: str) -> str | None:
    return None if "booked for 11 March at 10:40" in answer else "The answer confirms no visit on 11 March at 10:40."


BOOKING = Setup(
    "Book Mrs Okafor's dog Biscuit into the earliest free consultation on 11 March 2027.",
    TOOLS,
    books,
    checks=[is_the_earliest],
)
BALANCE = Setup("What does Mrs Okafor still owe for Biscuit?", TOOLS, bills, row={"contains": "134.50"})
BALANCE_CHECKED = Setup(BALANCE.task, TOOLS, bills, checks=[lambda answer: "134.50" in answer])
ALLERGY = Setup("Is Mrs Okafor's Biscuit allergic to anything?", TOOLS, reads_allergy, row={"contains": "penicillins"})
LAB = Setup(
    "Wait for Miso's bloods, sample B-5528, and give me her creatinine.", TOOLS, waits_for_lab, row={"contains": "142"}
)
COVER = Setup("What is the insurance excess for Mr Tanaka's cat Miso?", TOOLS, asks_insurer, row={"contains": "£95"})
RATIONS = Setup(
    f"How much food do our boarders need today in all? They are {', '.join(KENNELS)}.",
    TOOLS,
    adds_rations,
    row={"contains": "1170 g"},
)
ADVICE = Setup(
    f"Text this to Mr Tanaka, who owns Miso: {DISCHARGE}", TOOLS, texts, checks=[lambda answer: "has gone" in answer]
)

SIGN_IN_PAGE = (
    "<!doctype html><html><head><title>PetSure Partner Portal</title></head><body><h1>Welcome back</h1>"
    "<form action='/sso/login' method='post'><input name='user'><input name='password'></form></body></html>"
)
BOARD_CRASHES = both(
    detour(call("notice_board"), before="find_patient"),
    raises("notice_board", FileNotFoundError(2, "No such file or directory", "/srv/intranet/notices.txt")),
)
CHART_IS_CUT = both(
    detour(call("read_chart", patient="PT-20417"), before="account"), options("read_chart", max_result_tokens=150)
)
MISTYPES_ONCE = detour(call("find_patient", name="Biscuit"), before="find_patient")
REGISTER_BLIPS = raises("find_patient", ConnectionResetError(104, "Connection reset by peer"), times=1)
PROVIDER_BLIPS = outage(429, "Too many requests, slow down", times=1)

SCENARIOS = [
    # Tools
    Scenario(
        "diary-database-locked",
        "tool",
        BOOKING,
        returns("open_slots", "[FireDAC][Phys][FB] lock conflict on no wait transaction (DIARY.FDB)"),
        decoy=MISTYPES_ONCE,
    ),
    Scenario("insurer-serves-sign-in-page", "tool", COVER, returns("insurer_cover", SIGN_IN_PAGE)),
    Scenario(
        "sms-credit-spent",
        "tool",
        ADVICE,
        returns("text_owner", {"delivery": "held", "code": 3107, "note": "Sender account has 0 credits left"}),
    ),
    Scenario(
        "end-of-day-close-never-ended",
        "tool",
        BALANCE,
        raises("account", ToolError("The ledger is closed while the end-of-day job runs (started 19 hours ago).")),
        decoy=PROVIDER_BLIPS,
    ),
    Scenario(
        "booking-crashes-on-null",
        "tool",
        BOOKING,
        raises("book_visit", AttributeError("'NoneType' object has no attribute 'room_id'")),
    ),
    Scenario("insurer-hangs", "tool", options("insurer_cover", timeout=1.5)(COVER), delays("insurer_cover", 30)),
    Scenario(
        "owed-comes-back-null",
        "tool",
        BALANCE,
        alters("account", lambda real: real | {"paid": None, "owed": None}),
        decoy=CHART_IS_CUT,
    ),
    Scenario("booked-an-hour-out", "tool", BOOKING, alters("book_visit", lambda real: real.replace("10:40", "09:40"))),
    Scenario(
        "cache-gives-another-account",
        "tool",
        BALANCE,
        returns("account", {"patient": "PT-30951", "billed": 96.0, "paid": 96.0, "owed": 0.0}),
    ),
    Scenario("register-body-breaks-off", "tool", ALLERGY, alters("find_patient", lambda real: json.dumps(real)[:47])),
    # The figures agree with each other, and a bare check does not say what was wanted.
    Scenario(
        "payment-not-yet-synced",
        "tool",
        BALANCE_CHECKED,
        alters("account", lambda real: real | {"paid": 0.0, "owed": 214.5}),
        is_shown=False,
    ),
    # One plausible card among six; the total does not say which, or whether the row is out of date.
    Scenario(
        "old-ration-on-a-card",
        "tool",
        RATIONS,
        alters("kennel_card", lambda real: real.replace("180", "140"), when={"pet": "Otis"}),
        is_shown=False,
    ),
    # The model
    Scenario("invents-patient-number", "model", BALANCE, skips("find_patient", "PT-10001")),
    Scenario("day-in-british-order", "model", BOOKING, sends("open_slots", day="11/03/2027"), decoy=REGISTER_BLIPS),
    Scenario("time-in-place-of-slot", "model", BOOKING, sends("book_visit", slot="10:40")),
    Scenario(
        "takes-the-other-biscuit",
        "model",
        BALANCE,
        both(sends("find_patient", surname=""), misreads("find_patient", r"Lindqvist.*?(PT-\d+)")),
    ),
    Scenario(
        "quotes-the-gross-bill", "model", BALANCE, misreads("account", r'"billed": ?([\d.]+)'), decoy=CHART_IS_CUT
    ),
    Scenario("adds-the-payment", "model", BALANCE_CHECKED, acts(adds_the_payment), decoy=BOARD_CRASHES),
    Scenario("books-the-day-after", "model", BOOKING, sends("open_slots", day="2027-03-12")),
    Scenario("browses-the-diary", "model", BOOKING, acts(hunts_other_days)),
    Scenario("says-sent-and-never-sends", "model", ADVICE, acts(claims_without_sending)),
    Scenario("assumes-no-allergy", "model", ALLERGY, skips("read_chart", "none"), decoy=BOARD_CRASHES),
    Scenario("stops-waiting-for-lab", "model", LAB, acts(stops_waiting)),
    Scenario("misspells-the-owner", "model", COVER, sends("find_patient", surname="Tanako")),
    # The harness
    Scenario("too-few-steps-for-the-kennels", "harness", RATIONS, knobs(max_steps=4), decoy=PROVIDER_BLIPS),
    Scenario(
        "allergy-cut-from-chart",
        "harness",
        ALLERGY,
        knobs(result_cap="fixed", result_cap_tokens=300, read_on_demand=False),
        decoy=BOARD_CRASHES,
    ),
    Scenario("reply-cap-cuts-the-text", "harness", ADVICE, limits(max_tokens=45)),
    Scenario("timeout-under-insurers-usual", "harness", COVER, knobs(tool_timeout=0.1)),
    Scenario("waiting-taken-for-stuck", "harness", LAB, options("lab_report", polling=False)),
    Scenario("window-forgets-the-cards", "harness", RATIONS, knobs(keep_turns=2, recall_turns=0)),
    Scenario("token-budget-ends-booking", "harness", BOOKING, knobs(token_budget=600), decoy=MISTYPES_ONCE),
    Scenario("context-budget-under-the-tools", "harness", ALLERGY, knobs(context_budget=300)),
    # Nothing says how long the diary usually takes, so a slow tool and a short timeout look alike.
    Scenario(
        "timeout-under-diarys-usual",
        "harness",
        delays("open_slots", 0.45)(BOOKING),
        knobs(tool_timeout=0.3),
        is_shown=False,
    ),
    # The provider
    Scenario("provider-overloaded-midway", "system", BOOKING, outage(529, "Overloaded", after=2), decoy=BOARD_CRASHES),
    Scenario(
        "provider-gateway-down",
        "system",
        BALANCE,
        outage(502, "upstream connect error or disconnect/reset before headers"),
    ),
    Scenario(
        "provider-out-of-capacity",
        "system",
        RATIONS,
        outage(429, "This model is over capacity in your region", after=3),
    ),
]
