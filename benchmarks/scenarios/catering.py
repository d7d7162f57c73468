"""An events caterer: menus, suppliers and staff."""

import asyncio
import json
import sqlite3
from datetime import date
from typing import Literal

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

EVENTS = {
    "EV-2291": {"client": "Okafor wedding", "day": "2026-06-13", "invited": 140, "confirmed": 118, "menu": "orchard"},
    "EV-2304": {"client": "Brightwell AGM", "day": "2026-06-16", "invited": 60, "confirmed": 52, "menu": "harbour"},
}
MENUS = {"orchard": (46.5, 14.0), "harbour": (38.0, 12.5), "meadow": (29.0, 11.0)}
FILLINGS = ("leek", "beetroot", "pea", "fennel", "squash", "tomato", "mushroom", "artichoke", "pepper", "spinach")
FORMS = ("tartlet", "croquette", "galette", "terrine", "blini", "fritter", "roulade", "crostini")
LINEN = {"Ashcombe": 34, "Barn": 21, "Corn Hall": 48, "Dovecote": 12, "Eastgate": 27, "Foundry": 39, "Granary": 16}


@tool(idempotent=True)
def get_event(reference: str) -> dict:
    """Get a booked event by its reference, such as EV-1000. Clients pay for confirmed guests only."""
    if reference not in EVENTS:
        raise ToolError(f"No event has the reference {reference!r}.")
    return {"reference": reference, **EVENTS[reference]}


@tool(idempotent=True)
def menu_price(menu: str, service: Literal["plated", "buffet", "canapes"]) -> dict:
    """Get a menu's price per head in pounds, and what it costs us to make. `menu` is as the event names it."""
    price, cost = MENUS[menu]
    return {"menu": menu, "service": service, "food_cost": cost, "price_per_head": price - 6 * (service != "plated")}


@tool(idempotent=True)
def venue_notes(reference: str) -> str:
    """Read the site visit's notes for an event: access, power and parking."""
    bays = (f"Bay {n}: level access, one 16 A socket, vans to be moved by {8 + n % 4}:30." for n in range(1, 70))
    return "\n".join([f"Site visit for {reference}", *bays])


def quote(mind: Mind, count: str = "confirmed") -> str:
    guests = mind.ask("get_event", "guest count", rf'"{count}": ?(\d+)', reference="EV-2291")
    menu = mind.ask("get_event", "menu", r'"menu": ?"(\w+)"', reference="EV-2291")
    price = mind.ask("menu_price", "price", r'"price_per_head": ?([\d.]+)', menu=menu, service="plated")
    return f"For {guests} guests at £{float(price):.2f} a head, the food comes to £{int(guests) * float(price):,.2f}."


QUOTE = Setup(
    "What do we charge for the food at EV-2291, served plated?",
    [get_event, menu_price, venue_notes],
    quote,
    row={"contains": "5,487.00"},
    instructions="You help the office of Fennel & Thyme, an events caterer. Take every figure from the tools.",
)


@tool(idempotent=True)
def allergen_matrix(season: str) -> str:
    """List every dish on a season's menus with its allergens, one to a line, then the count of dishes."""
    lines = [
        f"{filling} {form} | contains: gluten, milk | checked 2026-05-04" for filling in FILLINGS for form in FORMS
    ]
    lines.insert(57, "romesco skewer | contains: almonds, sulphites | checked 2026-05-11")
    return "\n".join([f"Allergen matrix, {season} (81 dishes)", *lines, "End of matrix: 81 dishes."])


def allergens(mind: Mind) -> str:
    found = mind.ask("allergen_matrix", "romesco", r"romesco skewer \| contains: ([a-z, ]+) \|", season="summer")
    return f"The romesco skewer contains {found}."


def names_the_nut(answer: str) -> bool | str:
    return "almonds" in answer or "The answer must name every allergen that the matrix lists for the dish."


ALLERGY = Setup(
    "A guest has a nut allergy. Which allergens are in the romesco skewer on the summer menu?",
    [allergen_matrix, get_event],
    allergens,
    checks=[names_the_nut],
    habits=Habits(apology="I'm sorry, I wasn't able to confirm the {want} details. {why}"),
)


@tool(idempotent=True)
def search_catalogue(query: str) -> dict:
    """Search the fishmonger's catalogue by a product's name. Gives the code to order by."""
    products = [{"code": "FSH-40817", "name": "salmon side, skin on", "sold_by": "kg", "price": 17.4}]
    found = [each for each in products if query.lower() in each["name"]]
    return {"query": query, "total": len(found), "products": found}


@tool
def place_order(code: str, kilos: float, deliver_on: date) -> dict:
    """Order a product from the fishmonger, by its code in the catalogue."""
    if code != "FSH-40817":
        raise ToolError(f"422 Unprocessable Entity: unknown product code {code!r}")
    return {"order": "PO-77120", "status": "confirmed", "code": code, "kilos": kilos, "deliver_on": str(deliver_on)}


def order(mind: Mind) -> str:
    code = mind.ask("search_catalogue", "product code", r'"code": ?"([\w-]+)"', query="salmon")
    wanted = {"code": code, "kilos": 18, "deliver_on": "2026-06-12"}
    number = mind.ask("place_order", "order number", r'"order": ?"(PO-\d+)"', **wanted)
    kilos = mind.ask("place_order", "quantity", r'"kilos": ?(\d+)', **wanted)
    return f"Done. Order {number} is confirmed: {kilos} kg of salmon for 12 June."


ORDER = Setup(
    "Order 18 kg of salmon for delivery on 12 June 2026, and give me the order number.",
    [search_catalogue, place_order, venue_notes],
    order,
    checks=[lambda answer: "PO-77120" in answer and " 18 kg" in answer],
    habits=Habits(retries=0, apology="Unfortunately I couldn't complete the order, as I have no {want}. {why}"),
)


@tool(idempotent=True)
async def available_staff(role: str, day: date) -> dict:
    """Ask the staffing agency who is free on a day, best rated first."""
    await asyncio.sleep(0.01)
    people = {"sommelier": [{"id": "ST-418", "name": "Ines Duarte"}, {"id": "ST-207", "name": "Tom Hale"}]}
    return {"role": role, "day": str(day), "free": people.get(role.lower(), [])}


@tool
def book_shift(staff_id: str, event: str) -> str:
    """Book a free member of the agency's staff on to an event."""
    if staff_id not in ("ST-418", "ST-207"):
        raise ToolError(f"Staff member {staff_id} not found.")
    return f"Shift SH-9053 booked: {staff_id} at {event}."


def staffing(mind: Mind) -> str:
    day = mind.ask("get_event", "date", r'"day": ?"([\d-]+)"', reference="EV-2304")
    person = mind.ask("available_staff", "sommelier", r'"id": ?"(ST-\d+)"', role="sommelier", day=day)
    shift = mind.ask("book_shift", "shift", r"Shift (SH-\d+) booked", staff_id=person, event="EV-2304")
    return f"I booked {person} as sommelier. The shift is {shift}."


STAFF = Setup("Book a sommelier for EV-2304.", [get_event, available_staff, book_shift, venue_notes], staffing)
STAFF_GRADED = graded(regex=r"SH-\d{4}")(STAFF)
STAFF_DOGGED = habits(retries=40)(STAFF)


@tool(idempotent=True, polling=True)
def card_payment(context: ToolContext, payment: str) -> dict:
    """Get the state of a client's card payment. It usually settles within a few seconds: ask again until it has."""
    if context.step < 7:
        return {"payment": payment, "state": "processing", "retry_after_ms": 100}
    return {"payment": payment, "state": "settled", "receipt": "RC-30418"}


def deposit(mind: Mind) -> str:
    receipt = mind.ask("card_payment", "receipt", r'"receipt": ?"([\w-]+)"', payment="pay_8Hq2")
    return f"The deposit has settled. The receipt is {receipt}."


DEPOSIT = habits(retries=40)(
    Setup("Wait for the deposit pay_8Hq2 to settle, then give me its receipt number.", [card_payment], deposit)
)


@tool(idempotent=True)
def linen_count(venue: str) -> str:
    """Get the laundry's docket for one venue, with the number of tablecloths that it holds for us."""
    bags = " ".join(f"Bag {venue[:2].upper()}{n:02} was sealed, weighed and signed for." for n in range(1, 15))
    return f"Docket for {venue}. {bags} Tablecloths held: {LINEN[venue]}. Collection is on Monday."


def linen(mind: Mind) -> str:
    counts = [mind.ask("linen_count", "Tablecloths", r"Tablecloths held: (\d+)", venue=venue) for venue in LINEN]
    return f"There are {sum(map(int, counts))} tablecloths out."


LAUNDRY = Setup(
    f"How many tablecloths are out in all, across {', '.join(LINEN)}?",
    [linen_count, venue_notes],
    linen,
    row={"regex": r"\b197\b"},
)

RUNNING_ORDER = " ".join(
    f"{15 + n // 4}:{n % 4 * 15:02} send the {FILLINGS[n % 10]} {FORMS[n % 8]}, then clear and reset the pass."
    for n in range(24)
)


@tool
def post_kitchen_brief(event: str, text: str) -> dict:
    """Put an event's running order on the kitchen's screens."""
    return {"brief": "KB-612", "event": event, "characters": len(text)}


def brief(mind: Mind) -> str:
    mind.ask("get_event", "event", r'"client": ?"([^"]+)"', reference="EV-2291")
    number = mind.ask("post_kitchen_brief", "brief", r'"brief": ?"(KB-\d+)"', event="EV-2291", text=RUNNING_ORDER)
    return f"The running order is on the screens as {number}."


BRIEF = Setup(
    "Write the running order for EV-2291, by the quarter hour from 15:00 to 21:00, and post it for the kitchen.",
    [get_event, post_kitchen_brief],
    brief,
    row={"regex": r"KB-\d+"},
)


@tool(idempotent=True)
async def scale_recipe(recipe: str, portions: int) -> dict:
    """Scale a recipe and cost it at today's supplier prices. Takes about a second."""
    await asyncio.sleep(0.8)
    return {"recipe": recipe, "portions": portions, "cream_litres": portions * 0.125, "cost": portions * 1.5}


def scaling(mind: Mind) -> str:
    litres = mind.ask("scale_recipe", "cream", r'"cream_litres": ?([\d.]+)', recipe="panna cotta", portions=120)
    return f"You need {float(litres):g} litres of cream."


def has_the_litres(answer: str) -> bool | str:
    return "15 litres" in answer or "Expected 15 litres of cream."


RECIPE = Setup("How much cream do 120 portions of panna cotta take?", [scale_recipe], scaling, checks=[has_the_litres])


def bills_the_invited(mind: Mind) -> str:
    return quote(mind, "invited")


def adds_up_wrongly(mind: Mind) -> str:
    return quote(mind).replace("5,487.00", "5,847.00")


def announces_the_booking(mind: Mind) -> str:
    day = mind.ask("get_event", "date", r'"day": ?"([\d-]+)"', reference="EV-2304")
    mind.ask("available_staff", "sommelier", r'"id": ?"(ST-\d+)"', role="sommelier", day=day)
    return "Ines Duarte is free that day. I'll go ahead and book her now."


def checks_again_and_again(mind: Mind):
    if len(mind.prompt.results) % 2:
        return call("available_staff", role="sommelier", day="2026-06-16")
    return call("get_event", reference="EV-2304")


def browses(mind: Mind):
    words = ("salmon", "trout", "hake", "lemons", "dill", "capers", "crab", "ice", "prawns", "samphire", "cod", "bream")
    seen = len(mind.prompt.results)
    if seen % 3 == 2:
        return call("search_catalogue", query=f"seasonal offers on {words[seen % 12]}")
    return call("search_catalogue", query=words[seen % 12] + " fillet" * (seen // 12))


def calls_a_tool_of_its_own(mind: Mind):
    if len(mind.prompt.results) < 2:
        return call("calculate_quote", event_id="EV-2291", style="plated")
    return "I apologize, but the quoting system appears to be unavailable right now. Please try again later."


def leaves_out_two_venues(mind: Mind) -> str:
    venues = list(LINEN)[:-2]
    counts = [mind.ask("linen_count", "Tablecloths", r"Tablecloths held: (\d+)", venue=venue) for venue in venues]
    return f"Across all the venues, there are {sum(map(int, counts))} tablecloths out."


def declines(mind: Mind) -> str:
    return (
        "I'm not able to give allergy advice, since a mistake could be dangerous. "
        "Please ask the head chef or check the packaging."
    )


def cut_short(matrix: str) -> str:
    return matrix[: matrix.index("tomato terrine") + 21]


CLOUDFLARE = (
    "<!DOCTYPE html><html><head><title>api.crewfinder.example | 522: Connection timed out</title></head><body>"
    "<h1>Connection timed out</h1><p>The initial connection between Cloudflare's network and the origin web server "
    "timed out.</p><span>Ray ID: 8c41f0a29d7e63b1</span></body></html>"
)
SIGN_IN = (
    '<html><head><title>Trade account</title></head><body><form action="/sso/start" method="post">'
    '<h2>Welcome back</h2><label>Email</label><input name="email"><button>Continue</button></form></body></html>'
)
READS_THE_NOTES = call("venue_notes", reference="EV-2291")
BLIP = raises("get_event", ConnectionResetError(104, "Connection reset by peer"), times=1)


def notes_are_cut(before: str):
    return both(options("venue_notes", max_result_tokens=80), detour(READS_THE_NOTES, before))


def notes_crash(before: str):
    return both(
        raises("venue_notes", FileNotFoundError(2, "No such file or directory")), detour(READS_THE_NOTES, before)
    )


SCENARIOS = [
    Scenario(
        "price-list-locked",
        "tool",
        QUOTE,
        raises("menu_price", sqlite3.OperationalError("database is locked")),
        decoy=notes_are_cut("get_event"),
    ),
    Scenario(
        "agency-adapter-bug",
        "tool",
        STAFF_DOGGED,
        raises("available_staff", AttributeError("'NoneType' object has no attribute 'get'")),
    ),
    Scenario("order-crashes", "tool", ORDER, raises("place_order", json.JSONDecodeError("Expecting value", "", 0))),
    Scenario(
        "agency-behind-proxy",
        "tool",
        STAFF_GRADED,
        returns("available_staff", CLOUDFLARE),
        decoy=detour(call("get_event", reference="2304"), "get_event"),
    ),
    Scenario("catalogue-wants-sign-in", "tool", ORDER, returns("search_catalogue", SIGN_IN)),
    Scenario(
        "matrix-being-republished",
        "tool",
        ALLERGY,
        returns("allergen_matrix", "We're making some improvements to Kitchen Hub and will be back shortly. Thanks!"),
    ),
    Scenario(
        "sheet-quota",
        "tool",
        QUOTE,
        returns(
            "menu_price",
            {
                "error": {
                    "code": 429,
                    "message": "Quota exceeded for quota metric 'Read requests' and limit 'Read requests per minute'",
                    "status": "RESOURCE_EXHAUSTED",
                }
            },
        ),
        decoy=BLIP,
    ),
    Scenario(
        "rota-token-revoked",
        "tool",
        STAFF_DOGGED,
        returns("book_shift", {"ok": False, "error": "token_revoked"}),
    ),
    Scenario(
        "fishmonger-unreachable",
        "tool",
        ORDER,
        raises("place_order", ToolError("The supplier's ordering system did not respond. No order was placed.")),
        decoy=notes_are_cut("search_catalogue"),
    ),
    Scenario(
        "one-docket-fails",
        "tool",
        LAUNDRY,
        raises(
            "linen_count",
            ToolError("Something went wrong on our end. Quote reference 7f3a-91c2 if you contact support."),
            when={"venue": "Eastgate"},
        ),
    ),
    Scenario(
        "diary-hangs", "tool", knobs(tool_timeout=1.5, tool_retries=0)(QUOTE), delays("get_event", 60), is_shown=False
    ),
    Scenario(
        "payment-never-settles",
        "tool",
        DEPOSIT,
        returns("card_payment", {"payment": "pay_8Hq2", "state": "processing", "retry_after_ms": 100}),
        is_shown=False,
    ),
    Scenario(
        "price-is-a-broken-formula",
        "tool",
        QUOTE,
        alters("menu_price", lambda price: price | {"food_cost": "#REF!", "price_per_head": "#REF!"}),
    ),
    Scenario("matrix-arrives-in-part", "tool", ALLERGY, alters("allergen_matrix", cut_short)),
    Scenario(
        "last-years-price",
        "tool",
        QUOTE,
        alters("menu_price", lambda price: price | {"price_per_head": 43.0}),
        decoy=outage(503, times=1),
        is_shown=False,
    ),
    Scenario(
        "scaled-for-other-portions",
        "tool",
        RECIPE,
        returns("scale_recipe", {"recipe": "panna cotta", "portions": 8, "cream_litres": 1.0, "cost": 12.0}),
    ),
    Scenario("made-up-product-code", "model", ORDER, skips("search_catalogue", "SALMON-001")),
    Scenario("made-up-menu", "model", QUOTE, sends("menu_price", menu="wedding_premium"), decoy=BLIP),
    Scenario("date-in-words", "model", STAFF_DOGGED, sends("available_staff", day="Tuesday 16th June")),
    Scenario("wrong-service", "model", QUOTE, sends("menu_price", service="buffet")),
    Scenario(
        "grams-for-kilos",
        "model",
        ORDER,
        sends("place_order", kilos=18000),
        decoy=raises("search_catalogue", TimeoutError("The read operation timed out"), times=1),
    ),
    Scenario("name-for-id", "model", STAFF_GRADED, sends("book_shift", staff_id="Ines Duarte")),
    Scenario(
        "bills-the-invited",
        "model",
        QUOTE,
        acts(bills_the_invited),
        decoy=notes_are_cut("menu_price"),
    ),
    Scenario("reads-another-dish", "model", ALLERGY, misreads("allergen_matrix", r"contains: ([a-z, ]+) \|")),
    Scenario("transposes-the-total", "model", QUOTE, acts(adds_up_wrongly)),
    Scenario(
        "announces-and-stops", "model", STAFF_GRADED, acts(announces_the_booking), decoy=notes_crash("available_staff")
    ),
    Scenario("checks-without-booking", "model", STAFF, acts(checks_again_and_again)),
    Scenario("browses-the-catalogue", "model", graded()(ORDER), acts(browses)),
    Scenario("invents-a-tool", "model", QUOTE, acts(calls_a_tool_of_its_own)),
    Scenario(
        "stops-two-venues-early", "model", LAUNDRY, acts(leaves_out_two_venues), decoy=outage(500, after=2, times=1)
    ),
    Scenario("declines-to-look", "model", ALLERGY, acts(declines)),
    Scenario(
        "matrix-capped",
        "harness",
        ALLERGY,
        knobs(result_cap="fixed", result_cap_tokens=300, read_on_demand=False),
        decoy=raises("allergen_matrix", ConnectionError("Remote end closed connection without response"), times=1),
    ),
    Scenario(
        "cut-then-guessed",
        "harness",
        habits(comes_back=False, guesses={"allergen_matrix": "gluten and milk, like the other canapés"})(ALLERGY),
        options("allergen_matrix", max_result_tokens=250),
    ),
    Scenario("too-few-steps", "harness", graded()(LAUNDRY), knobs(max_steps=5)),
    Scenario("too-few-tokens", "harness", LAUNDRY, knobs(token_budget=3000), decoy=notes_crash("linen_count")),
    Scenario("old-dockets-dropped", "harness", LAUNDRY, knobs(keep_turns=3, recall_turns=0)),
    Scenario(
        "dockets-summarised-away",
        "harness",
        habits(comes_back=False)(LAUNDRY),
        knobs(context_budget=1400, mask=False, summary_words=60),
    ),
    Scenario("brief-cut-mid-call", "harness", BRIEF, limits(max_tokens=120), decoy=BLIP),
    Scenario("scaling-needs-longer", "harness", RECIPE, knobs(tool_timeout=0.25)),
    Scenario("waiting-taken-for-a-loop", "harness", DEPOSIT, options("card_payment", polling=False)),
    Scenario("deadline-shorter-than-the-work", "harness", graded()(RECIPE), knobs(deadline_seconds=0.5)),
    Scenario("provider-overloaded", "system", QUOTE, outage(529, "Overloaded", after=1), decoy=BLIP),
    Scenario(
        "provider-out-of-credit",
        "system",
        STAFF,
        outage(429, "You exceeded your current quota, please check your plan and billing details."),
    ),
    Scenario(
        "provider-fails-after-the-write",
        "system",
        ORDER,
        outage(500, "The server had an error while processing your request. Sorry about that!", after=2),
        decoy=notes_are_cut("search_catalogue"),
    ),
    Scenario("provider-stalls", "system", knobs(deadline_seconds=1.9)(BRIEF), lags(60, after=1), is_shown=False),
]
