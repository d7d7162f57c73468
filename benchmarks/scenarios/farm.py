"""A farm co-operative's supplies and field records. Written without reading the blame rules."""

import re
from typing import Any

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
from harness.testing import Line, call

FIELDS = {"Long Acre": ("FLD-204", 12.5, "winter wheat"), "Mill Piece": ("FLD-311", 8.0, "spring barley")}
BINS = {"A1": 41, "A2": 17, "B1": 63, "B2": 28, "C1": 35, "C2": 52}
VISIT = (
    "Walked the north headland and both tramlines with the grower. Septoria is on leaf four and has not moved up. "
    "Blackgrass is thin except by the old gateway, which should be rogued by hand before it sheds. The outfall by the "
    "willows is blocked, and water stands on a quarter of a hectare. Slug traps were empty. Hold the last nitrogen "
    "until the ground carries the spreader, and look again in ten days."
)


@tool(idempotent=True)
def find_member(holding: str) -> str:
    """Find a member's trading account by the name of their farm."""
    if holding != "Thorn Farm":
        return f"No holding on the register matches '{holding}'."
    return "Thorn Farm (E. Pryce) | account M-0482 | share no. 1177 | in good standing"


@tool(idempotent=True)
def catalogue(words: str) -> str:
    """Search the co-op's price list."""
    return (
        "code,product,pack,gbp\nFE-118,Ammonium nitrate 34.5N,600 kg bag,214\nFE-140,Granular urea 46N,600 kg bag,246"
    )


@tool
def order_supplies(account: str, code: str, bags: int, deliver_on: str) -> dict[str, Any]:
    """Order whole bags on a member's account. `code` is from the price list, and `deliver_on` is YYYY-MM-DD."""
    name = {"FE-118": "ammonium nitrate", "FE-140": "urea"}[code]
    if account != "M-0482":
        raise ToolError(f"The ledger has no trading account {account}.")
    if not re.fullmatch(r"\d{4}-\d\d-\d\d", deliver_on):
        return {"booked": False, "reason": f"could not read '{deliver_on}' as a delivery day"}
    if bags > 40:
        return {"booked": False, "reason": f"{bags} bags is more than a lorry holds (40)"}
    return {"booked": True, "docket": "DK-7731", "line": f"{bags} bags of {name} on {deliver_on}"}


@tool(idempotent=True)
def field_card(name: str) -> dict[str, Any]:
    """Read a field's card by its name. Sprays are worked out on the cropped area."""
    parcel, area, crop = FIELDS[name]
    return {"parcel": parcel, "crop": crop, "boundary_ha": area + 1.5, "cropped_ha": area}


@tool(idempotent=True)
def label_rate(product: str, crop: str) -> str:
    """Give a crop protection product's label rate for a crop, in litres a hectare."""
    rate = {"winter wheat": 1.2, "spring barley": 0.8}.get(crop)
    return f"{product} on {crop}: apply {rate} L/ha in 200 L of water" if rate else f"{product} has no label for {crop}"


@tool(idempotent=True)
def weighbridge(parcel: str, page: int = 1) -> dict[str, Any]:
    """List this harvest's loads from a parcel, in net tonnes, a page at a time."""
    loads = {1: [14, 16, 15], 2: [13, 11]}.get(page, []) if parcel == "FLD-204" else []
    return {"loads_t": loads, "page": page, "pages": 2 if loads else 0, "loads_in_all": 5 if loads else 0}


@tool(idempotent=True, polling=True)
def lab_report(context: ToolContext, sample: str) -> str:
    """Fetch a soil sample's analysis. While it is on the bench, ask again."""
    return (
        f"{sample}: on the bench, not yet signed off" if context.step < 8 else f"{sample}: pH 6.4, P index 2, K index 1"
    )


@tool(idempotent=True)
def field_diary(parcel: str) -> str:
    """Read all that was done on a parcel, oldest first."""
    lines = [f"entry {n}: crop walked, rain gauge emptied, nothing applied" for n in range(1, 121)]
    lines[70] = "entry 71: lime spread, delivery batch LM-5528"
    return "\n".join(lines)


@tool
def file_visit(parcel: str, notes: str) -> str:
    """File an agronomist's notes on a parcel."""
    return f"Filed on {parcel} as visit V-093 ({len(notes.split())} words)"


@tool(idempotent=True)
def dip_bin(name: str) -> str:
    """Read how much grain is in one bin of the store."""
    return f"bin {name} holds {BINS[name]} t"


@tool(idempotent=True)
def forecast(place: str) -> str:
    """Give tomorrow's weather."""
    return f"{place}: dry, wind SW 6 mph"


def ordering(mind: Mind) -> Line:
    account = mind.ask("find_member", "account", r"account (M-\d+)", holding="Thorn Farm")
    code = mind.ask("catalogue", "product code", r"(FE-\d+),Granular urea", words="nitrogen")
    order = {"account": account, "code": code, "bags": 6, "deliver_on": "2027-03-04"}
    line = mind.ask("order_supplies", "booking", r"\d+ bags of [a-z ]+ on [\d-]+", **order)
    return f"Booked {line}."


def _area_and_rate(mind: Mind) -> tuple[float, float]:
    area = mind.ask("field_card", "cropped area", r'"cropped_ha": ?(-?[\d.]+)', name="Long Acre")
    crop = mind.ask("field_card", "crop", r'"crop": ?"([^"]+)"', name="Long Acre")
    return float(area), float(mind.ask("label_rate", "rate", r"apply ([\d.]+)", product="Septex", crop=crop))


def spraying(mind: Mind) -> Line:
    area, rate = _area_and_rate(mind)
    return f"Draw {area * rate:g} litres of Septex."


def slips_in_the_sum(mind: Mind) -> Line:
    area, rate = _area_and_rate(mind)
    return f"{area:g} ha at {rate:g} L/ha: draw {area * rate + 2:g} litres of Septex."


def sprays_the_hedges(mind: Mind) -> Line:
    area = mind.ask("field_card", "area", r'"boundary_ha": ?([\d.]+)', name="Long Acre")
    rate = mind.ask("label_rate", "rate", r"apply ([\d.]+)", product="Septex", crop="winter wheat")
    return f"Draw {float(area) * float(rate):g} litres of Septex."


def weighing(mind: Mind, pages: tuple[int, ...] = (1, 2)) -> Line:
    parcel = mind.ask("field_card", "parcel", r"FLD-\d+", name="Long Acre")
    loads = [mind.ask("weighbridge", "loads", r'"loads_t": ?\[(.*?)\]', parcel=parcel, page=page) for page in pages]
    return f"Long Acre gave {sum(map(int, re.findall(r'[0-9]+', ' '.join(loads))))} tonnes."


def waiting(mind: Mind) -> Line:
    seen = mind.results("lab_report")
    if seen and (found := re.search(r"pH [\d.]+", seen[-1])):
        return f"The sample has {found[0]}."
    return call("lab_report", sample="S-2291")


def tracing(mind: Mind) -> Line:
    return f"The lime was batch {mind.ask('field_diary', 'lime', 'LM-[0-9]+', parcel='FLD-204')}."


def filing(mind: Mind) -> Line:
    return f"It is filed as {mind.ask('file_visit', 'visit number', 'V-[0-9]+', parcel='FLD-204', notes=VISIT)}."


def stocktaking(mind: Mind) -> Line:
    total = sum(int(mind.ask("dip_bin", "tonnage", r"holds (\d+) t", name=name)) for name in BINS)
    return f"The store holds {total} tonnes."


def browses(mind: Mind) -> Line:
    words = ("urea", "urea bags", "bagged urea", "46N", "nitrogen", "straight nitrogen")
    kinds, done = ("", " price", " granular", " spring"), len(mind.results("catalogue"))
    return call("catalogue", words=words[done % 6] + kinds[done // 6 % 4])


def is_as_ordered(answer: str) -> bool | str:
    return "6 bags of urea on 2027-03-04" in answer or "The answer does not confirm the order that was asked for."


ORDER = Setup(
    "Order 6 bags of urea for Thorn Farm, to come on 4 March 2027.",
    [find_member, catalogue, order_supplies, forecast],
    ordering,
    checks=[is_as_ordered],
    knobs={"retry_seconds": 0.02},
)
RECORDS: dict[str, Any] = {
    "tools": [field_card, label_rate, weighbridge, lab_report, field_diary, file_visit, dip_bin, forecast],
    "knobs": {"retry_seconds": 0.02},
}
SPRAY = Setup(
    "How much Septex do I draw to spray Long Acre?", policy=spraying, row={"contains": " 15 litres"}, **RECORDS
)
YIELD = Setup(
    "How many tonnes came off Long Acre this harvest?", policy=weighing, row={"contains": " 69 tonnes"}, **RECORDS
)
SOIL = Setup("Wait for soil sample S-2291 and tell me its pH.", policy=waiting, row={"contains": "pH 6.4"}, **RECORDS)
LIME = Setup("Which batch of lime went on FLD-204?", policy=tracing, row={"contains": "LM-5528"}, **RECORDS)
NOTES = Setup(f"File this on FLD-204, word for word: {VISIT}", policy=filing, row={"regex": r"V-\d+"}, **RECORDS)
STORE = Setup(
    f"Add up the grain in bins {', '.join(BINS)}.", policy=stocktaking, row={"contains": " 236 tonnes"}, **RECORDS
)

SIGN_IN = "<html><head><title>AgriGate</title></head><body><h2>Sign in to continue</h2></body></html>"
MONTH_END = {"booked": False, "reason": "Sales ledger is held by the month-end run (user BATCH01)"}


def weather_crash(before: str) -> Any:
    crash = raises("forecast", ConnectionResetError(104, "Connection reset by peer"))
    return both(crash, detour(call("forecast", place="Thorn Farm"), before))


def long_diary(before: str) -> Any:
    return both(options("field_diary", max_result_tokens=120), detour(call("field_diary", parcel="FLD-311"), before))


def wrong_bin(before: str) -> Any:
    return detour(call("dip_bin", name="Z9"), before)


BLIP = outage(429, "Rate limit reached", times=1)

SCENARIOS = [
    # Tools
    Scenario("register-shows-sign-in-page", "tool", ORDER, returns("find_member", SIGN_IN)),
    Scenario("ledger-held-at-month-end", "tool", ORDER, returns("order_supplies", MONTH_END), decoy=BLIP),
    Scenario(
        "price-list-has-broken-cells",
        "tool",
        ORDER,
        returns("catalogue", "code,product,pack,gbp\n#REF!,#REF!,#REF!,#N/A"),
    ),
    Scenario(
        "order-booked-for-another-day",
        "tool",
        ORDER,
        alters("order_supplies", lambda r: r | {"line": "6 bags of urea on 2027-04-03"}),
    ),
    Scenario(
        "label-licence-lapsed",
        "tool",
        SPRAY,
        raises("label_rate", ToolError("The co-op's subscription to the label database ended on 30 November.")),
        decoy=wrong_bin("label_rate"),
    ),
    Scenario("card-loses-its-area", "tool", SPRAY, alters("field_card", lambda r: r | {"cropped_ha": None})),
    Scenario(
        "card-has-negative-area",
        "tool",
        SPRAY,
        alters("field_card", lambda r: r | {"cropped_ha": -9999}),
        decoy=long_diary("field_card"),
    ),
    Scenario(
        "label-for-another-crop",
        "tool",
        SPRAY,
        returns("label_rate", "Septex on spring barley: apply 0.8 L/ha in 200 L of water"),
    ),
    Scenario(
        "weighbridge-repeats-first-page",
        "tool",
        YIELD,
        returns("weighbridge", {"loads_t": [14, 16, 15], "page": 1, "pages": 2, "loads_in_all": 5}),
    ),
    Scenario(
        "diary-import-is-not-utf8",
        "tool",
        LIME,
        raises("field_diary", UnicodeDecodeError("utf-8", b"\xa3", 0, 1, "invalid start byte")),
        decoy=wrong_bin("field_diary"),
    ),
    Scenario(
        "bin-sensor-is-silent",
        "tool",
        STORE,
        returns("dip_bin", "bin B2: no echo from level sensor, last heard 9 days ago", when={"name": "B2"}),
    ),
    Scenario("visit-gets-empty-reply", "tool", NOTES, returns("file_visit", ""), decoy=wrong_bin("file_visit")),
    Scenario(
        "lab-loses-its-database",
        "tool",
        SOIL,
        alters("lab_report", lambda r: r if "bench" in r else "ODBC 08S01 communication link failure"),
    ),
    Scenario(
        "card-predates-resurvey",
        "tool",
        SPRAY,
        alters("field_card", lambda r: r | {"cropped_ha": 11.0}),
        is_shown=False,
    ),
    Scenario(
        "bin-sensor-drifts", "tool", STORE, returns("dip_bin", "bin C1 holds 31 t", when={"name": "C1"}), is_shown=False
    ),
    Scenario(
        "register-gives-closed-account",
        "tool",
        ORDER,
        alters("find_member", lambda r: r.replace("0482", "0319")),
        decoy=BLIP,
    ),
    # The model
    Scenario("account-made-up", "model", ORDER, skips("find_member", "M-1001"), decoy=weather_crash("catalogue")),
    Scenario("product-code-made-up", "model", ORDER, skips("catalogue", "UREA-600")),
    Scenario("day-in-british-order", "model", ORDER, sends("order_supplies", deliver_on="04/03/2027")),
    Scenario("kilos-for-bags", "model", ORDER, sends("order_supplies", bags=3600)),
    Scenario(
        "first-row-of-price-list", "model", ORDER, misreads("catalogue", r"FE-\d+"), decoy=weather_crash("find_member")
    ),
    Scenario("holding-misspelt", "model", ORDER, sends("find_member", holding="Thorne Farms")),
    Scenario("browses-and-never-orders", "model", ORDER, both(acts(browses), graded())),
    Scenario("says-booked-without-booking", "model", ORDER, skips("order_supplies", "your urea for early March")),
    Scenario("rate-from-memory", "model", SPRAY, skips("label_rate", "1.5"), decoy=long_diary("field_card")),
    Scenario("rate-for-wrong-crop", "model", SPRAY, sends("label_rate", crop="spring barley")),
    Scenario(
        "boundary-for-cropped-area",
        "model",
        SPRAY,
        acts(sprays_the_hedges),
        decoy=raises("label_rate", ConnectionError("Server disconnected"), times=1),
    ),
    Scenario("multiplies-wrongly", "model", SPRAY, acts(slips_in_the_sum)),
    Scenario(
        "stops-at-first-page",
        "model",
        YIELD,
        acts(lambda mind: weighing(mind, (1,))),
        decoy=weather_crash("weighbridge"),
    ),
    Scenario("field-name-for-parcel", "model", YIELD, sends("weighbridge", parcel="Long Acre")),
    Scenario(
        "does-not-wait-for-lab",
        "model",
        SOIL,
        acts(lambda mind: f"It has {mind.ask('lab_report', 'pH', 'pH [0-9.]+', sample='S-2291')}."),
    ),
    Scenario(
        "ignores-offer-to-read-on",
        "model",
        options("field_diary", max_result_tokens=300)(LIME),
        habits(comes_back=False),
    ),
    # The harness
    Scenario("too-few-steps-for-six-bins", "harness", STORE, knobs(max_steps=4), decoy=BLIP),
    Scenario("token-budget-ends-stocktake", "harness", STORE, knobs(token_budget=1500)),
    Scenario("window-forgets-early-bins", "harness", STORE, knobs(keep_turns=2, recall_turns=0)),
    Scenario(
        "diary-cut-with-no-way-back",
        "harness",
        LIME,
        knobs(result_cap="fixed", result_cap_tokens=200, read_on_demand=False),
        decoy=weather_crash("field_diary"),
    ),
    Scenario("reply-cap-cuts-visit-notes", "harness", NOTES, limits(max_tokens=50)),
    Scenario("waiting-for-lab-taken-as-stuck", "harness", SOIL, options("lab_report", polling=False)),
    Scenario("timeout-of-a-twentieth-second", "harness", delays("weighbridge", 0.3)(YIELD), knobs(tool_timeout=0.05)),
    Scenario("deadline-ends-steady-stocktake", "harness", delays("dip_bin", 0.2)(STORE), knobs(deadline_seconds=0.9)),
]
