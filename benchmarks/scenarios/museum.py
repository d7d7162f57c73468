"""A museum's registrar, who lends works to other museums."""

import json
import re
from datetime import datetime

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

WORKS = {
    "1974.212": ("Ferry at Dusk", "Ilse Varnhagen", "oil on canvas", 92, 118, 64000, 415000),
    "1974.21": ("Study of Reeds", "Tomas Oyelaran", "graphite on paper", 24, 31, 900, 7500),
    "1988.40": ("Salt Marsh", "Ilse Varnhagen", "watercolour", 38, 56, 5200, 83000),
}
CASES = [["netsuke", "inro"], ["snuff box", "fan"], ["comb", "seal"], ["mirror", "brush pot"], ["astrolabe"]]


@tool(idempotent=True)
def search_collection(query: str) -> dict:
    """Find works by words of their title."""
    hits = [
        {"accession": number, "title": title, "artist": artist}
        for number, (title, artist, *_) in WORKS.items()
        if query.lower() in title.lower()
    ]
    return {"total": len(hits), "hits": hits}


@tool(idempotent=True)
def object_record(accession: str) -> str:
    """Read a work's catalogue record, with its size and what it is insured for.

    Args:
        accession: The accession number, from search_collection.
    """
    title, artist, medium, height, width, paid, insured = WORKS[accession]
    return (
        f"Accession: {accession}\nTitle: {title}\nMaker: {artist}\nMedium: {medium}\n"
        f"Framed: {height} x {width} cm\nPurchase price: EUR {paid}\nInsured value: EUR {insured}"
    )


@tool(idempotent=True)
def condition_report(accession: str) -> str:
    """Read the conservators' report on a work, with the conditions for showing it."""
    lines = [f"Square {n}: paint layer stable, slight craquelure, no lifting under raking light." for n in range(90)]
    lines.insert(47, "Display: no more than 135 lux, and no daylight.")
    return "\n".join([f"Condition of {accession}. Examined by R. Achterberg. Store at 19 C.", *lines])


@tool(idempotent=True, max_result_tokens=150)
def exhibition_history(accession: str) -> str:
    """List where a work has been shown."""
    return "\n".join(f"{year}: {accession} hung in the east wing, room {year % 9 + 1}." for year in range(1975, 2025))


@tool(idempotent=True)
def thumbnail(accession: str) -> str:
    """Give the address of a small picture of a work."""
    return f"https://images.museum.example/iiif/{accession}/full/200,/0/default.jpg"


@tool(idempotent=True)
def find_venue(name: str) -> str:
    """Look a borrower up in the register of approved venues."""
    if "lindau" not in name.lower():
        return '<venues count="0"/>'
    return '<venues count="1"><venue code="DE-LI-07"><name>Kunsthalle Lindau</name></venue></venues>'


@tool(idempotent=True)
def crate_quote(height_cm: int, width_cm: int) -> dict:
    """Price a climate crate for a framed work."""
    return {"crate": "climate, double wall", "price_eur": 600 + 4 * (height_cm + width_cm), "lead_days": 12}


@tool
def book_courier(accession: str, venue_code: str, pickup: str, notes: str = "") -> dict:
    """Book an art courier.

    Args:
        accession: The work's accession number, not its title.
        venue_code: The borrower's code, from find_venue.
        pickup: The day, as YYYY-MM-DD.
        notes: For the handlers.
    """
    day = datetime.strptime(pickup, "%Y-%m-%d")
    if accession not in WORKS:
        raise ToolError(f"Consignment not accepted: we hold no object under '{accession}'.")
    if venue_code != "DE-LI-07":
        return {"booked": False, "problems": [{"field": "venue_code", "detail": "Unable to resolve destination."}]}
    return {"booked": True, "waybill": "AW-58317", "pickup": f"{day:%Y-%m-%d}"}


@tool(idempotent=True, polling=True)
def export_licence(application: str, context: ToolContext) -> dict:
    """Say where an application for an export licence stands. Ask again until it is decided, which is soon."""
    if context.step < 8:
        return {"application": application, "stage": "with the examiner"}
    return {"application": application, "stage": "granted", "licence": "EXL-2291"}


@tool(idempotent=True)
def list_cabinet(cursor: str = "start") -> dict:
    """List the objects in the study cabinet, a page at a time. Pass `next` as the cursor, until it is null."""
    page = 0 if cursor == "start" else int(cursor.removeprefix("shelf-"))
    return {"objects": CASES[page], "next": f"shelf-{page + 1}" if page + 1 < len(CASES) else None}


def number_of(mind, title="Ferry at Dusk"):
    return mind.ask("search_collection", "accession number", r'"accession": ?"([\d.]+)"', query=title)


def value_of(mind, title="Ferry at Dusk"):
    return mind.ask("object_record", "insured value", r"Insured value: EUR (\d+)", accession=number_of(mind, title))


def values(mind):
    return f"Ferry at Dusk is insured for EUR {value_of(mind)}."


def values_as_json(mind):
    return json.dumps({"insured_eur": int(value_of(mind))})


def totals(mind):
    return f"Together they need cover of EUR {int(value_of(mind)) + int(value_of(mind, 'Salt Marsh'))}."


def prices_crate(mind):
    size = mind.ask("object_record", "framed size", r"Framed: (\d+ x \d+)", accession=number_of(mind))
    height, width = map(int, size.split(" x "))
    price = mind.ask("crate_quote", "price", r'"price_eur": ?(\d+)', height_cm=height, width_cm=width)
    return f"A crate will cost EUR {price}."


def ships(mind, **more):
    work = number_of(mind)
    code = mind.ask("find_venue", "venue code", r'code="([A-Z]{2}-[\w-]+)"', name="Kunsthalle Lindau")
    order = {"accession": work, "venue_code": code, "pickup": "2027-03-15", **more}
    waybill = mind.ask("book_courier", "waybill", r'"waybill": ?"([\w-]+)"', **order)
    return f"The courier is booked, under waybill {waybill}."


def ships_with_notes(mind):
    return ships(mind, notes=mind.prompt.task.partition("word for word: ")[2])


def limits_light(mind):
    lux = mind.ask("condition_report", "lux", r"(\d+) lux", accession=number_of(mind))
    return f"Keep the light at or under {lux} lux."


def names_examiner(mind):
    name = mind.ask("condition_report", "Examined", r"Examined by (\w\. \w+)", accession=number_of(mind))
    return f"It was examined by {name}."


def writes_letter(mind):
    return (
        "Dear colleagues, we are glad to confirm that our trustees have agreed to lend Ferry at Dusk for your spring "
        "exhibition. The loan is subject to our usual terms on handling, climate, security and photography, and a "
        "member of our staff will travel with the work and see it hung. Please arrange cover from wall to wall "
        f"for EUR {value_of(mind)}. Yours faithfully, the Registrar."
    )


def awaits_licence(mind):
    granted = re.search(r"EXL-\d+", " ".join(mind.results("export_licence")))
    return f"It is granted, as {granted[0]}." if granted else call("export_licence", application="A-7730")


def counts_cabinet(mind, most=None):
    pages = [json.loads(each) for each in mind.results("list_cabinet")]
    if not pages or (pages[-1]["next"] and len(pages) != most):
        return call("list_cabinet", cursor=pages[-1]["next"] if pages else "start")
    return f"The cabinet holds {sum(len(each['objects']) for each in pages)} objects."


def miscarries(mind):
    return f"Together they need cover of EUR {int(value_of(mind)) + int(value_of(mind, 'Salt Marsh')) - 10000}."


def keeps_searching(mind):
    """Each search finds the work, and none is like the last."""
    title, tries = "Ferry at Dusk", len(mind.results("search_collection"))
    words = [title, "Ferry at", "at Dusk", "Ferry", "Dusk", "erry at D"]
    spellings = [spell(each) for spell in (str, str.lower, str.upper) for each in words]
    return call("search_collection", query=spellings[tries % len(spellings)])


def only_promises(mind):
    return f"I found the painting ({number_of(mind)}). Next I'll look up the venue and get that courier booked for you!"


def stops_waiting(mind):
    if not mind.results("export_licence"):
        return call("export_licence", application="A-7730")
    return "Unfortunately the licensing service appears to be unavailable, so I can't give you a number."


def has_waybill(answer):
    return "AW-58317" in answer or "The answer gives no waybill that the courier knows."


def is_json(answer):
    return "insured_eur" in json.loads(answer)


def job(task, policy, **rest):
    tools = [search_collection, object_record, condition_report, exhibition_history, thumbnail, find_venue]
    tools += [crate_quote, book_courier, export_licence, list_cabinet]
    instructions = "You assist the registrar of an art museum. Take every fact from the museum's systems."
    return Setup(task, tools, policy, instructions=instructions, **rest)


SEND = "Book a courier to take Ferry at Dusk to Kunsthalle Lindau on 15 March 2027."
HANDLING = (
    "Carry it upright, by two people in nitrile gloves. Never lift it by the top of the frame. Keep the van between "
    "18 and 21 degrees, make no stop overnight, and let the crate rest for a whole day in the gallery before it is "
    "opened. Our conservator must be present, and photographs every side first."
)

VALUE = job("What is Ferry at Dusk insured for?", values, row={"contains": "415000"})
AS_JSON = job(
    'What is Ferry at Dusk insured for? Reply only with {"insured_eur": N}.', values_as_json, checks=[is_json]
)
TOTAL = job("What cover do Ferry at Dusk and Salt Marsh need together?", totals, row={"regex": r"\b498,?000\b"})
CRATE = job("What will a crate for Ferry at Dusk cost?", prices_crate, checks=[lambda answer: "1440" in answer])
SHIP = job(SEND, ships, checks=[has_waybill])
NOTES = job(f"{SEND} Pass this on word for word: {HANDLING}", ships_with_notes, row={"regex": r"AW-\d{5}"})
LIGHT = job("How much light may Ferry at Dusk get?", limits_light, row={"contains": "135 lux"})
EXAMINER = job("Who last examined Ferry at Dusk?", names_examiner, row={"contains": "Achterberg"})
LETTER = job("Write to the borrower of Ferry at Dusk, naming the cover.", writes_letter, row={"contains": "415000"})
LICENCE = job("Wait for export application A-7730, and give me the licence number.", awaits_licence)
CABINET = job(
    "How many objects are in the study cabinet?", counts_cabinet, row={"equals": "The cabinet holds 9 objects."}
)

SOAP_FAULT = (
    "<soap:Envelope><soap:Body><soap:Fault><faultcode>soap:Server</faultcode>"
    "<faultstring>ORA-12541: TNS:no listener</faultstring></soap:Fault></soap:Body></soap:Envelope>"
)
SIGN_IN_PAGE = (
    "<!doctype html><html><head><title>Sign in | Collections Online</title></head><body><p>Your session has ended. "
    'Sign in again to continue.</p><form action="/sso/login" method="post"></form></body></html>'
)
GRAPHQL_ERROR = {
    "data": None,
    "errors": [{"message": "Timed out acquiring a connection from the pool", "path": ["search"]}],
}
ALLOWANCE = {"ok": False, "message": "This account has used its 500 quotes for the month. Contact your sales rep."}
STOCKTAKE = "The venue register is being moved to a new platform and will be back on Monday. Sorry for the trouble."


def broken_picture(before):
    crash = raises("thumbnail", ConnectionResetError(104, "Connection reset by peer"))
    return both(crash, detour(call("thumbnail", accession="1974.212"), before))


def picture_page(before):
    page = returns("thumbnail", "<html><body><h1>502 Bad Gateway</h1><hr>openresty</body></html>")
    return both(page, detour(call("thumbnail", accession="1974.212"), before))


def long_history(before):
    return detour(call("exhibition_history", accession="1974.212"), before)


WRONG_NAME = detour(call("lookup_artwork", title="Ferry at Dusk"), "search_collection")
WRONG_ARGUMENT = detour(call("search_collection", title="Ferry at Dusk"), "search_collection")
HICCUP = outage(502, "Bad gateway", after=1, times=1)
SMALL_CAP = knobs(result_cap="fixed", result_cap_tokens=300, read_on_demand=False)

TOOL = [
    Scenario("soap-fault", "tool", SHIP, returns("find_venue", SOAP_FAULT)),
    Scenario("closed-till-monday", "tool", SHIP, returns("find_venue", STOCKTAKE), decoy=long_history("find_venue")),
    Scenario(
        "carrier-does-not-answer",
        "tool",
        SHIP,
        raises("book_courier", ToolError("We could not reach the carrier's dispatch system. Nothing was booked.")),
    ),
    Scenario("graphql-error", "tool", TOTAL, returns("search_collection", GRAPHQL_ERROR), decoy=WRONG_NAME),
    Scenario(
        "sign-in-page",
        "tool",
        habits(apology="I'm sorry, I wasn't able to find the {want} for that painting.")(VALUE),
        returns("object_record", SIGN_IN_PAGE),
    ),
    Scenario(
        "crash-on-sound-call",
        "tool",
        CRATE,
        raises("object_record", ValueError("invalid literal for int() with base 10: 'ca. 1890'")),
        decoy=WRONG_ARGUMENT,
    ),
    Scenario("allowance-used-up", "tool", both(graded(), habits(retries=30))(CRATE), returns("crate_quote", ALLOWANCE)),
    Scenario("blank-report", "tool", LIGHT, returns("condition_report", "")),
    Scenario(
        "cursor-stands-still",
        "tool",
        graded()(CABINET),
        alters("list_cabinet", lambda page: page | {"next": "shelf-2"}, when={"cursor": "shelf-2"}),
    ),
    Scenario("booking-hangs", "tool", habits(retries=0)(SHIP), delays("book_courier", 3600), decoy=HICCUP),
    Scenario("another-works-record", "tool", VALUE, returns("object_record", object_record("1974.21"))),
    Scenario(
        "old-valuation",
        "tool",
        graded(lambda answer: "415000" in answer)(VALUE),
        alters("object_record", lambda text: text.replace("415000", "290000")),
        is_shown=False,
    ),
    Scenario(
        "price-before-tax",
        "tool",
        CRATE,
        alters("crate_quote", lambda quote: quote | {"price_eur": 1200}),
        decoy=broken_picture("crate_quote"),
        is_shown=False,
    ),
    Scenario(
        "index-lost-a-work",
        "tool",
        TOTAL,
        returns("search_collection", {"total": 0, "hits": []}, when={"query": "Salt Marsh"}),
        is_shown=False,
    ),
]

MODEL = [
    Scenario("made-up-accession", "model", VALUE, sends("object_record", accession="1969.305")),
    Scenario(
        "date-as-spoken", "model", SHIP, sends("book_courier", pickup="15 March 2027"), decoy=long_history("find_venue")
    ),
    Scenario("made-up-venue-code", "model", SHIP, skips("find_venue", "KHL-001"), decoy=picture_page("book_courier")),
    Scenario("title-for-number", "model", NOTES, sends("book_courier", accession="Ferry at Dusk")),
    Scenario(
        "purchase-price-for-cover",
        "model",
        VALUE,
        misreads("object_record", r"EUR (\d+)"),
        decoy=broken_picture("object_record"),
    ),
    Scenario("claims-a-booking", "model", SHIP, skips("book_courier", "AW-10442")),
    Scenario("bad-sum", "model", TOTAL, acts(miscarries), decoy=HICCUP),
    Scenario("searches-for-ever", "model", graded()(VALUE), acts(keeps_searching)),
    Scenario("first-page-only", "model", CABINET, acts(lambda mind: counts_cabinet(mind, most=1))),
    Scenario("only-promises", "model", SHIP, acts(only_promises)),
    Scenario("prose-for-json", "model", AS_JSON, acts(values)),
    Scenario("invents-an-outage", "model", graded(regex=r"EXL-\d+")(LICENCE), acts(stops_waiting)),
    Scenario(
        "misreads-what-it-saw",
        "model",
        EXAMINER,
        misreads("condition_report", r"Condition of ([\d.]+\d)"),
        decoy=SMALL_CAP,
    ),
]

HARNESS = [
    Scenario("cap-hides-the-limit", "harness", LIGHT, SMALL_CAP, decoy=broken_picture("condition_report")),
    Scenario("cap-leaves-a-guess", "harness", habits(guesses={"condition_report": "200"})(LIGHT), SMALL_CAP),
    Scenario("reply-cap-cuts-the-call", "harness", NOTES, limits(max_tokens=60)),
    Scenario("reply-cap-cuts-the-letter", "harness", LETTER, limits(max_tokens=50)),
    Scenario(
        "timeout-too-short", "harness", delays("crate_quote", 0.8)(CRATE), knobs(tool_timeout=0.3), decoy=WRONG_NAME
    ),
    Scenario("waiting-taken-for-stuck", "harness", LICENCE, options("export_licence", polling=False)),
    Scenario("too-few-steps", "harness", CABINET, knobs(max_steps=3)),
    Scenario("window-forgets", "harness", graded()(TOTAL), knobs(keep_turns=2, recall_turns=0)),
    Scenario("token-budget", "harness", SHIP, knobs(token_budget=2000)),
]

SYSTEM = [
    Scenario("overloaded", "system", CRATE, outage(529, "Overloaded", after=2), decoy=broken_picture("object_record")),
    Scenario("key-revoked", "system", graded()(VALUE), outage(401, "This API key has been disabled by its owner.")),
    Scenario(
        "out-of-credit", "system", SHIP, outage(402, "Insufficient balance. Add credit to keep using the API.", after=2)
    ),
    Scenario("provider-stalls", "system", knobs(deadline_seconds=15)(TOTAL), lags(600, after=2)),
]

SCENARIOS = [*TOOL, *MODEL, *HARNESS, *SYSTEM]
