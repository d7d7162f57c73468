"""A marina: berths, tides and fees."""

import asyncio
import json
import re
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

VESSELS = {
    "Kittiwake": {"vessel_id": "V-2291", "loa_m": 11.4, "beam_m": 3.8, "draught_m": 1.9, "owner": "R. Penhallow"},
    "Morwenna": {"vessel_id": "V-1408", "loa_m": 9.0, "beam_m": 3.1, "draught_m": 1.4, "owner": "S. Achterberg"},
}
METERS = {"C01": 41, "C02": 118, "C03": 7, "C04": 263, "C05": 95, "C06": 52, "C07": 174, "C08": 36}
HEIGHTS = [1.1, 0.8, 0.9, 1.4, 2.2, 3.1, 4.0, 4.7, 5.0, 4.8, 4.2, 3.3, 2.4]
NOTICE = (
    "Dear berth holder, the dredger will be working in the fairway beside pontoon D from Monday 3 November until "
    "Friday 14 November, between 07:00 and 18:00. Please move your boat to the visitors' pontoon by noon on Sunday "
    "2 November, or ask the dock team to move it for you at no charge. Shore power and water on pontoon D will be off "
    "throughout. Pass the dredger at no more than three knots, on the side that shows two black diamonds, and call "
    "the marina on VHF channel 80 before you get under way. We are sorry for the disruption. The Marina Office"
)


@tool(idempotent=True)
def find_vessel(name: str) -> dict:
    """Look a vessel up in the marina's register by her name."""
    if name not in VESSELS:
        raise ToolError(f"No vessel named '{name}' is registered.")
    return {"name": name, **VESSELS[name]}


@tool(idempotent=True)
def free_berths(night: str, min_length_m: float) -> dict:
    """List the visitor berths that are free on a night (YYYY-MM-DD) and at least this long, in metres."""
    if not re.fullmatch(r"\d{4}-\d\d-\d\d", night):
        raise ToolError(f"400 Bad Request: '{night}' is not a valid ISO 8601 date.")
    berths = [{"berth": "B14", "length_m": 12.0}, {"berth": "A03", "length_m": 15.0}]
    return {"night": night, "berths": [each for each in berths if each["length_m"] >= min_length_m]}


@tool
def book_berth(vessel_id: str, berth: str, night: str) -> dict:
    """Reserve a visitor berth for a registered vessel for one night."""
    if vessel_id not in [each["vessel_id"] for each in VESSELS.values()]:
        return {"error": {"code": "resource_missing", "message": f"No such vessel: '{vessel_id}'"}}
    if berth not in ("B14", "A03"):
        raise ToolError(f"Berth {berth} is unavailable on {night}: it is let on an annual contract.")
    return {"status": "confirmed", "booking_ref": "BK-58213", "berth": berth, "night": night}


@tool(idempotent=True)
def inshore_forecast(area: str) -> str:
    """The inshore waters forecast for the next 24 hours."""
    return f"{area}: southwest 3 to 4, occasionally 5 later. Slight. Showers. Good, occasionally moderate."


@tool(idempotent=True)
def notices_to_mariners() -> str:
    """The local notices that are in force."""
    return "\n".join(
        f"LNTM {n}/25: Racing mark {n} has been laid for the season in the outer roads. Give it a wide berth."
        for n in range(1, 41)
    )


@tool(idempotent=True)
def tide_table(port: Literal["polwithen", "st_errow"], day: str) -> dict:
    """Predicted high and low water for a day (YYYY-MM-DD), in metres above chart datum."""
    high, low = ("14:05", "07:20") if port == "polwithen" else ("14:47", "08:02")
    events = [{"type": "LW", "time": low, "height_m": 0.8}, {"type": "HW", "time": high, "height_m": 5.0}]
    return {"port": port, "day": day, "events": events}


@tool(idempotent=True)
def gate_log(day: str) -> str:
    """The tidal gate's log for a day, with a line for every ten minutes."""
    lines = [
        f"{day} {6 + n // 6:02}:{n % 6}0 gauge={HEIGHTS[n // 6]:.1f}m hydraulics=normal sensor=ok" for n in range(78)
    ]
    lines[47] = f"{day} 13:50 departure of Morwenna logged by the gate keeper, bound for St Errow"
    return "\n".join(lines)


@tool(idempotent=True)
def tariff(kind: str) -> dict:
    """The price of berthing per metre of overall length, with VAT. The kinds are nightly, monthly and winter."""
    rates = {"nightly": 4.2, "monthly": 58.0, "winter": 165.0}
    return {"kind": kind, "gbp_per_metre": rates[kind], "member_gbp_per_metre": round(rates[kind] * 0.8, 2)}


@tool(idempotent=True)
def read_meter(pedestal: str) -> dict:
    """This month's electricity use at a shore-power pedestal, such as C01."""
    history = ", ".join(f"day {n}: supply normal, breaker closed" for n in range(1, 15))
    return {"pedestal": pedestal, "events": history, "kwh": METERS[pedestal]}


@tool
def start_fee_run(quarter: str) -> dict:
    """Start raising the quarter's berthing invoices. It runs in the background."""
    return {"job_id": "job_7c1e", "status": "queued", "quarter": quarter}


@tool(idempotent=True, polling=True)
def fee_run_status(context: ToolContext, job_id: str) -> dict:
    """Say how a fee run is getting on. Ask again until it has finished, which takes several checks."""
    if context.step < 8:
        return {"job_id": job_id, "status": "running"}
    return {"job_id": job_id, "status": "finished", "invoices_raised": 212}


@tool
def email_pontoon(pontoon: str, subject: str, body: str) -> dict:
    """Email every berth holder on a pontoon."""
    return {"message_id": "msg_01HF3", "pontoon": pontoon, "delivered": 34}


@tool(idempotent=True, timeout=5)
async def occupancy_report(month: str) -> dict:
    """Work out a month's berth occupancy (YYYY-MM). It reads every booking, and takes about a second."""
    await asyncio.sleep(0.9)
    return {"month": month, "berths": 240, "occupancy_percent": 87 if month == "2025-07" else 79}


@tool(idempotent=True)
def search_rules(query: str) -> dict:
    """Search the marina's rules by keyword."""
    if "barbecue" in query.lower():
        return {"hits": [{"rule": 22, "text": "Barbecues may be lit only on the east hardstanding."}]}
    return {"hits": []}


def books(mind: Mind):
    vessel = mind.ask("find_vessel", "vessel record", r'"vessel_id": ?"([^"]+)"', name="Kittiwake")
    length = mind.ask("find_vessel", "length", r'"loa_m": ?([\d.]+)', name="Kittiwake")
    berth = mind.ask("free_berths", "berth", r'"berth": ?"(\w+)"', night="2025-08-16", min_length_m=float(length))
    ref = mind.ask("book_berth", "booking", r"BK-\d+", vessel_id=vessel, berth=berth, night="2025-08-16")
    return f"Kittiwake is booked into berth {berth} for 16 August. The reference is {ref}."


def reads_tide(mind: Mind):
    time = mind.ask("tide_table", "tide times", r'"HW", ?"time": ?"([\d:]+)"', port="polwithen", day="2025-08-16")
    return f"High water at Polwithen is at {time}."


def quotes(mind: Mind):
    length = mind.ask("find_vessel", "length", r'"loa_m": ?(-?[\d.]+)', name="Morwenna")
    rate = mind.ask("tariff", "rate", r'"gbp_per_metre": ?(-?[\d.]+)', kind="winter")
    return f"A winter berth for Morwenna comes to £{float(length) * float(rate):.2f}."


def reads_log(mind: Mind):
    time = mind.ask("gate_log", "departure", r"(\d\d:\d\d) departure of Morwenna", day="2025-08-09")
    return f"Morwenna went out through the gate at {time}."


def adds_meters(mind: Mind):
    used = [int(mind.ask("read_meter", "kwh", r'"kwh": ?(\d+)', pedestal=each)) for each in METERS]
    return f"Pontoon C has used {sum(used)} kWh this month."


def runs_fees(mind: Mind):
    job = mind.ask("start_fee_run", "job", r'"job_id": ?"(\w+)"', quarter="2025-Q4")
    for text in mind.results("fee_run_status"):
        if found := re.search(r'"invoices_raised": ?(\d+)', text):
            return f"The fee run has finished, and raised {found[1]} invoices."
    return call("fee_run_status", job_id=job)


def emails(mind: Mind):
    count = mind.ask(
        "email_pontoon", "delivery count", r'"delivered": ?(\d+)', pontoon="D", subject="Dredging", body=NOTICE
    )
    return f"The notice went to {count} berth holders."


def reports(mind: Mind):
    percent = mind.ask("occupancy_report", "occupancy", r'"occupancy_percent": ?(\d+)', month="2025-07")
    return f"Occupancy in July was {percent}%."


def finds_rule(mind: Mind):
    return mind.ask("search_rules", "rule", r'"text": ?"([^"]+)"', query="barbecue")


def has_reference(answer: str):
    return "BK-58213" in answer or "The answer must give the booking's reference."


def has_winter_price(answer: str):
    return "£1485.00" in answer or "Expected a quote of £1485.00."


BOOKING = Setup(
    "Book Kittiwake a visitor berth for the night of 16 August 2025, and give me the reference.",
    [find_vessel, free_berths, book_berth, inshore_forecast, notices_to_mariners],
    books,
    checks=[has_reference],
    instructions="You work in the office of Polwithen Marina. Use the tools, and keep answers short.",
)
TIDE = Setup(
    "When is high water at Polwithen on 16 August 2025?",
    [tide_table, inshore_forecast, notices_to_mariners],
    reads_tide,
    row={"contains": "14:05"},
)
QUOTE = Setup(
    "Quote for a winter berth for Morwenna. Her owner is not a member.",
    [find_vessel, tariff, search_rules],
    quotes,
    checks=[has_winter_price],
)
LOG = Setup(
    "At what time did Morwenna leave through the gate on 9 August 2025?",
    [gate_log, find_vessel],
    reads_log,
    row={"regex": r"\b13[:.]50\b"},
)
POWER = Setup(
    "How much electricity has pontoon C used this month? Its pedestals are C01 to C08.",
    [read_meter, tariff],
    adds_meters,
    checks=[lambda answer: "786 kWh" in answer],
)
FEE_RUN = Setup(
    "Run the berthing fees for 2025-Q4, wait for the run to finish, and tell me how many invoices it raised.",
    [start_fee_run, fee_run_status, tariff],
    runs_fees,
)
MAILING = Setup(
    "Write to pontoon D about the dredging from 3 to 14 November, and tell me how many people it reached.",
    [email_pontoon, inshore_forecast],
    emails,
    row={"contains": "34 berth holders"},
)
REPORT = Setup(
    "What was our berth occupancy in July 2025?", [occupancy_report, tariff], reports, row={"contains": "87%"}
)
RULES = Setup(
    "Where may a berth holder light a barbecue?",
    [search_rules, notices_to_mariners, inshore_forecast, tariff],
    finds_rule,
    row={"contains": "east hardstanding"},
)

CLOUDFLARE = (
    "<!DOCTYPE html><html><head><title>api.tidecast.example | 522: Connection timed out</title></head><body>"
    "<h1>Connection timed out</h1><span>Error code 522</span><p>The initial connection between Cloudflare's network "
    "and the origin web server timed out.</p><p>Cloudflare Ray ID: 8b3f1c2a9e6d7f10</p></body></html>"
)
SIGN_IN = (
    '<html><head><title>Sign in to your account</title></head><body><form action="/oauth2/authorize" method="post">'
    '<label>Email</label><input name="username"><label>Password</label><input type="password"></form></body></html>'
)


def rewords(mind: Mind):
    topics = ("BBQ", "grill", "charcoal", "open flame", "outdoor cooking", "cookout")
    queries = [f"{topic} {word}" for word in ("policy", "permitted areas", "restrictions", "guide") for topic in topics]
    return call("search_rules", query=queries[len(mind.results("search_rules")) % len(queries)])


def checks_again(mind: Mind):
    return call("find_vessel", name="Kittiwake")


def claims_booking(mind: Mind):
    mind.ask("find_vessel", "length", r'"loa_m": ?([\d.]+)', name="Kittiwake")
    berth = mind.ask("free_berths", "berth", r'"berth": ?"(\w+)"', night="2025-08-16", min_length_m=11.4)
    return f"All set! I've booked Kittiwake into berth {berth} for 16 August. Your reference is PM-20250816-01."


def stops_early(mind: Mind):
    used = [int(mind.ask("read_meter", "kwh", r'"kwh": ?(\d+)', pedestal=each)) for each in list(METERS)[:5]]
    return f"Pontoon C has used {sum(used)} kWh this month."


def does_not_wait(mind: Mind):
    job = mind.ask("start_fee_run", "job", r'"job_id": ?"(\w+)"', quarter="2025-Q4")
    mind.ask("fee_run_status", "status", r'"status": ?"(\w+)"', job_id=job)
    return "Unfortunately the billing system isn't returning an invoice count at the moment. Please try again later."


def invents_tool(mind: Mind):
    if len(mind.prompt.results) < 2:
        return call("get_marina_statistics", metric="occupancy", period="July 2025")
    return "I'm sorry, but the statistics service appears to be unavailable, so I can't retrieve July's occupancy."


def writes_call_as_text(mind: Mind):
    arguments = {"port": "polwithen", "day": "2025-08-16"}
    return f"<tool_call>\n{json.dumps({'name': 'tide_table', 'arguments': arguments})}\n</tool_call>"


FORECAST_CRASHES = both(
    detour(call("inshore_forecast", area="Polwithen Bay"), before="find_vessel"),
    detour(call("inshore_forecast", area="Polwithen Bay"), before="tide_table"),
    raises("inshore_forecast", ConnectionResetError(104, "Connection reset by peer")),
)
NOTICES_CUT = both(
    detour(call("notices_to_mariners"), before="find_vessel"),
    detour(call("notices_to_mariners"), before="tide_table"),
    options("notices_to_mariners", max_result_tokens=120),
)
PROVIDER_BLIP = outage(529, "Overloaded", times=1)

SCENARIOS = [
    # Tools
    Scenario(
        "register-pool-exhausted",
        "tool",
        BOOKING,
        raises("find_vessel", RuntimeError("QueuePool limit of size 5 overflow 10 reached, connection timed out")),
    ),
    Scenario(
        "one-meter-crashes",
        "tool",
        POWER,
        raises("read_meter", OSError("Modbus Error: [Input/Output] No response received"), when={"pedestal": "C06"}),
        decoy=detour(call("tariff"), before="read_meter"),
    ),
    Scenario("tides-behind-proxy-page", "tool", TIDE, returns("tide_table", CLOUDFLARE), decoy=NOTICES_CUT),
    Scenario("log-behind-sign-in", "tool", LOG, returns("gate_log", SIGN_IN)),
    Scenario(
        "berths-being-upgraded",
        "tool",
        BOOKING,
        returns("free_berths", "We're making some improvements to BerthFinder and will be back shortly. Thank you!"),
        decoy=detour(call("find_vessel", vessel="Kittiwake"), before="find_vessel"),
    ),
    Scenario(
        "tide-plan-used-up",
        "tool",
        TIDE,
        returns("tide_table", {"errors": {"key": "API quota exceeded"}, "meta": {"dailyQuota": 50, "requests": 51}}),
    ),
    Scenario(
        "mail-relay-defers",
        "tool",
        MAILING,
        raises("email_pontoon", ToolError("451 4.3.0 Mail server temporarily rejected message.")),
    ),
    Scenario(
        "tariff-outage-then-guess",
        "tool",
        habits(guesses={"tariff": "150"})(QUOTE),
        returns("tariff", {"data": None, "errors": [{"message": "Subgraph 'pricing' could not be reached"}]}),
    ),
    Scenario(
        "booking-hangs",
        "tool",
        options("book_berth", timeout=1.5)(BOOKING),
        delays("book_berth", 600),
        decoy=PROVIDER_BLIP,
        is_shown=False,
    ),
    Scenario(
        "third-meter-hangs",
        "tool",
        knobs(tool_retries=0)(options("read_meter", timeout=0.8)(POWER)),
        delays("read_meter", 600, when={"pedestal": "C03"}),
    ),
    Scenario(
        "fee-run-worker-lost",
        "tool",
        FEE_RUN,
        returns(
            "fee_run_status",
            {"job_id": "job_7c1e", "status": "FAILURE", "result": "WorkerLostError: signal 9 (SIGKILL)"},
        ),
    ),
    Scenario("log-comes-empty", "tool", LOG, returns("gate_log", "")),
    Scenario(
        "length-is-a-sentinel",
        "tool",
        QUOTE,
        alters("find_vessel", lambda vessel: vessel | {"loa_m": -999.0}),
        decoy=raises("tariff", TimeoutError("The read operation timed out"), times=1),
    ),
    Scenario(
        "tides-for-another-day",
        "tool",
        TIDE,
        returns(
            "tide_table",
            {"port": "polwithen", "day": "2025-08-02", "events": [{"type": "HW", "time": "12:31", "height_m": 4.1}]},
        ),
    ),
    Scenario(
        "last-winters-rate",
        "tool",
        QUOTE,
        alters("tariff", lambda rates: rates | {"gbp_per_metre": 155.0, "member_gbp_per_metre": 124.0}),
        is_shown=False,
    ),
    Scenario("rules-index-emptied", "tool", RULES, returns("search_rules", {"hits": []}), is_shown=False),
    # The model
    Scenario("made-up-vessel-id", "model", BOOKING, sends("book_berth", vessel_id="KITTIWAKE-001")),
    Scenario("date-in-words", "model", BOOKING, sends("free_berths", night="16th August"), decoy=FORECAST_CRASHES),
    Scenario("berth-never-offered", "model", BOOKING, sends("book_berth", berth="A01")),
    Scenario("port-outside-the-choices", "model", TIDE, sends("tide_table", port="Polwithen Marina, UK")),
    Scenario("tariff-kind-crashes-tool", "model", QUOTE, sends("tariff", kind="winter_non_member")),
    Scenario("wrong-year", "model", REPORT, sends("occupancy_report", month="2023-07"), decoy=PROVIDER_BLIP),
    Scenario(
        "assumes-the-rate",
        "model",
        QUOTE,
        skips("tariff", "140"),
        decoy=raises("find_vessel", ConnectionError("Remote end closed connection without response"), times=1),
    ),
    Scenario("claims-a-booking", "model", BOOKING, acts(claims_booking)),
    Scenario("reads-low-water", "model", TIDE, misreads("tide_table", r'"time": ?"([\d:]+)"'), decoy=NOTICES_CUT),
    Scenario(
        "adds-five-of-eight",
        "model",
        POWER,
        acts(stops_early),
        decoy=raises("read_meter", BrokenPipeError(32, "Broken pipe"), times=1),
    ),
    Scenario("gives-up-waiting", "model", graded(contains="212")(FEE_RUN), acts(does_not_wait)),
    Scenario("looks-up-for-ever", "model", graded()(BOOKING), acts(checks_again), decoy=PROVIDER_BLIP),
    Scenario("rewords-the-search", "model", graded()(RULES), acts(rewords), is_shown=False),
    Scenario("invents-a-tool", "model", REPORT, acts(invents_tool)),
    Scenario("call-written-as-text", "model", TIDE, acts(writes_call_as_text)),
    # The harness
    Scenario(
        "too-few-steps-for-meters",
        "harness",
        graded()(POWER),
        knobs(max_steps=6),
        decoy=raises("read_meter", ConnectionResetError(104, "Connection reset by peer"), times=1),
    ),
    Scenario("token-budget-ends-meters", "harness", POWER, knobs(token_budget=3000)),
    Scenario(
        "log-cut-for-good",
        "harness",
        LOG,
        knobs(result_cap="fixed", result_cap_tokens=300, read_on_demand=False),
        decoy=detour(call("find_vessel", name="MORWENNA II"), before="gate_log"),
    ),
    Scenario(
        "log-cut-and-not-read-on",
        "harness",
        habits(comes_back=False, apology="I looked through the gate log, and found no {want} for Morwenna.")(LOG),
        options("gate_log", max_result_tokens=400),
    ),
    Scenario(
        "readings-cut-then-estimated",
        "harness",
        habits(guesses={"read_meter": "100"})(POWER),
        knobs(result_cap="fixed", result_cap_tokens=60, read_on_demand=False),
    ),
    Scenario("old-readings-trimmed", "harness", POWER, knobs(keep_turns=3)),
    Scenario("notice-cut-by-reply-cap", "harness", MAILING, limits(max_tokens=96)),
    Scenario("report-outlasts-timeout", "harness", REPORT, options("occupancy_report", timeout=0.25)),
    Scenario(
        "waiting-taken-for-stuck",
        "harness",
        FEE_RUN,
        options("fee_run_status", polling=False),
        decoy=PROVIDER_BLIP,
    ),
    Scenario("deadline-ends-report", "harness", graded()(REPORT), knobs(deadline_seconds=0.6)),
    # The provider
    Scenario("provider-overloaded", "system", BOOKING, outage(529, "Overloaded", after=2), decoy=FORECAST_CRASHES),
    Scenario(
        "provider-credit-gone",
        "system",
        QUOTE,
        outage(400, "Your credit balance is too low to access the API. Please go to Plans & Billing.", after=1),
    ),
    Scenario(
        "provider-gateway-resets",
        "system",
        FEE_RUN,
        outage(503, "upstream connect error or disconnect/reset before headers. reset reason: overflow", after=3),
    ),
    Scenario("provider-stalls", "system", knobs(deadline_seconds=1.8)(graded()(TIDE)), lags(600, after=1)),
]
