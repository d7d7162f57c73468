"""A rail and hotel travel agency. Written without sight of the blame rules or of the other domains."""

import re
from datetime import date, timedelta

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

STATIONS = {"Lyon": ("FRLPD", "Lyon Part-Dieu"), "Turin": ("ITTPS", "Torino Porta Susa")}
TRAINS = {"TG9241": ("07:12", "11:20", 64), "FR9287": ("12:40", "16:35", 49), "TG9249": ("17:05", "21:14", 71)}
HOTELS = {"H-2210": ("Albergo del Po", 96), "H-3874": ("Casa Valentino", 118), "H-5106": ("Palazzo Reale Suites", 205)}
PARTY = ("Amara", "Bruno", "Chiara", "Dmitri", "Elif", "Farid", "Greta", "Hugo")


# Rail


@tool(idempotent=True)
def find_station(town: str) -> dict:
    """Find the main station of a town, and its five-letter code."""
    if town not in STATIONS:
        return {"stations": []}
    return {"stations": [{"code": STATIONS[town][0], "name": STATIONS[town][1]}]}


@tool(idempotent=True)
def timetable(origin: str, destination: str, day: str) -> str:
    """List the direct trains between two stations.

    Args:
        origin: A station code from find_station.
        destination: A station code from find_station.
        day: The day of travel, as YYYY-MM-DD.
    """
    when = date.fromisoformat(day)
    if (origin, destination) != ("FRLPD", "ITTPS"):
        return f"0 services {origin}>{destination} on {when}"
    rows = [f"{train} | dep {leaves} | arr {arrives}" for train, (leaves, arrives, _) in TRAINS.items()]
    return "\n".join([f"3 services {origin}>{destination} on {when}", *rows])


@tool(idempotent=True)
def quote_fare(train: str, adults: int) -> dict:
    """Price second-class seats on a train from the timetable, in euros."""
    each = TRAINS[train][2]
    return {"train": train, "adults": adults, "each_eur": each, "total_eur": each * adults}


@tool(idempotent=True)
def get_booking(reference: str) -> dict:
    """Fetch a rail booking by its six-character reference."""
    if reference != "QX7R2M":
        raise ToolError(f"Nothing is on file under {reference}.")
    return {"reference": reference, "lead": "N. Okafor", "tariff": "SEMI-B", "paid_eur": 180, "state": "ticketed"}


@tool(idempotent=True)
def tariff_conditions(tariff: str) -> str:
    """The carrier's full conditions for a tariff, including what it charges to cancel."""
    topics = ("Luggage", "Bicycles", "Animals", "Children", "Sleepers", "Lounges", "Assistance", "Lost property")
    clauses = [
        f"Clause {number}. {topics[number % 8]}: the general conditions of carriage apply on every leg of the journey."
        for number in range(1, 61)
    ]
    clauses[31] = "Clause 32. Before departure the cancellation fee is EUR 35 for the whole booking."
    return "\n".join([f"Conditions of tariff {tariff}", *clauses])


@tool
def issue_tickets(order: str) -> dict:
    """Ask the carrier to issue the tickets of a paid order. Follow the job with ticketing_job."""
    return {"job": "J-60417", "order": order, "phase": "accepted"}


@tool(idempotent=True, polling=True)
def ticketing_job(job: str, context: ToolContext) -> dict:
    """Say how far a ticketing job has got. A job usually takes several looks; keep asking until it is issued."""
    if context.step < 9:
        return {"job": job, "phase": "awaiting_carrier"}
    return {"job": job, "phase": "issued", "collection_code": "KTW58213"}


@tool(idempotent=True)
def seat_of(group: str, traveller: str) -> str:
    """Look up the seat of one traveller in a group booking."""
    return f"{group} / {traveller}: coach 6, seat {41 + 2 * PARTY.index(traveller)}"


# Hotels


@tool(idempotent=True)
def search_hotels(town: str) -> list[dict]:
    """List our partner hotels in a town."""
    return [{"id": key, "name": name} for key, (name, _) in HOTELS.items() if town == "Turin"]


@tool(idempotent=True)
def hold_offer(hotel: str, check_in: str, nights: int) -> dict:
    """Get a bookable offer for a double room. An offer is good for 20 minutes.

    Args:
        hotel: An id from search_hotels.
        check_in: YYYY-MM-DD.
        nights: From 1 to 28.
    """
    if not 1 <= nights <= 28:
        raise ToolError("The supplier could not price this stay.")
    check_out = date.fromisoformat(check_in) + timedelta(nights)
    stay = {"check_in": check_in, "check_out": str(check_out), "total_eur": HOTELS[hotel][1] * nights}
    return {"offer": f"OF-{hotel[2:]}-{nights}N", "hotel": HOTELS[hotel][0], **stay}


@tool
def book_room(offer: str, guest: str) -> str:
    """Book an offer from hold_offer in a guest's name."""
    parts = re.fullmatch(r"OF-(\d{4})-(\d+)N", offer)
    if not parts:
        raise RuntimeError("supplier answered HTTP 500: NullReferenceException in OfferCache.Resolve")
    name, rate = HOTELS[f"H-{parts[1]}"]
    return f"CONFIRMED voucher=V{parts[1]}77 guest={guest} at {name}, {parts[2]} nights, EUR {rate * int(parts[2])}"


# The office


@tool
def email_customer(address: str, body: str) -> str:
    """Send an email to a customer."""
    return f"250 2.0.0 queued as M8841 for {address}"


@tool(idempotent=True)
def forecast(town: str) -> str:
    """The weather in a town over the coming week."""
    return f"{town}: mild, with showers from Thursday."


@tool(idempotent=True)
def town_guide(town: str) -> str:
    """Sights and walks in a town."""
    return "\n".join(f"Walk {n}: through the arcades of {town}, past cafes and a covered market." for n in range(1, 70))


@tool(idempotent=True)
def loyalty_points(member: int) -> str:
    """The points of a member of our travel club."""
    return f"Member {member} has 1,250 points."


EXTRAS = [forecast, town_guide, loyalty_points]


# What the model does


def midday_train(mind, towns=("Lyon", "Turin")):
    origin, destination = (mind.ask("find_station", "station", r'"code": ?"(\w+)"', town=town) for town in towns)
    route = {"origin": origin, "destination": destination, "day": "2027-05-04"}
    return mind.ask("timetable", "train", r"(\w+) \| dep 12:", **route)


def quotes(mind):
    train = midday_train(mind)
    total = mind.ask("quote_fare", "fare", r'"total_eur": ?(\d+)', train=train, adults=3)
    return f"Train {train} comes to EUR {total} for the three of you."


def quotes_backwards(mind):
    return f"Take {midday_train(mind, ('Turin', 'Lyon'))}."


def books(mind):
    hotel = mind.ask("search_hotels", "hotel", r'"id": ?"([\w-]+)", ?"name": ?"Casa Valentino"', town="Turin")
    offer = mind.ask("hold_offer", "offer", r'"offer": ?"([\w-]+)"', hotel=hotel, check_in="2027-05-04", nights=3)
    booked = mind.ask("book_room", "voucher", r"voucher=(.+)", offer=offer, guest="Ines Marlow")
    return f"The room is booked, with voucher {booked}."


def paid_and_fee(mind):
    tariff = mind.ask("get_booking", "tariff", r'"tariff": ?"([\w-]+)"', reference="QX7R2M")
    paid = mind.ask("get_booking", "amount", r'"paid_eur": ?(\d+)', reference="QX7R2M")
    fee = mind.ask("tariff_conditions", "cancellation", r"cancellation fee is EUR (\d+)", tariff=tariff)
    return int(paid), int(fee)


def refunds(mind):
    paid, fee = paid_and_fee(mind)
    return f"You would get back EUR {paid - fee}."


def refunds_badly(mind):
    paid, fee = paid_and_fee(mind)
    return f"You paid EUR {paid} and the fee is EUR {fee}, so you would get back EUR {paid - fee + 10}."


def collects(mind):
    job = mind.ask("issue_tickets", "job", r'"job": ?"([\w-]+)"', order="ORD-3391")
    if code := re.search(r'"collection_code": ?"(\w+)"', " ".join(mind.results("ticketing_job"))):
        return f"Your tickets are issued. Collect them with {code[1]}."
    return call("ticketing_job", job=job)


def collects_impatiently(mind):
    return "Your tickets are issued and ready to collect." if mind.results("ticketing_job") else collects(mind)


def seats(mind):
    found = [mind.ask("seat_of", "seat", r"seat (\d+)", group="GRP-118", traveller=each) for each in PARTY]
    return ", ".join(f"{name} {seat}" for name, seat in zip(PARTY, found, strict=True))


def writes(mind):
    train = midday_train(mind)
    advice = (
        "Please be on the platform twenty minutes early, and keep your passport to hand for the border at Modane. "
        "Large cases go in the racks at the end of the coach, each with a label. There is a cafe bar on board. "
        "If you miss the train, ring us before you buy another ticket, as we can often move you for less. "
        "At Porta Susa the metro is downstairs, and taxis wait on the Corso Bolzano side. Have a good journey."
    )
    body = f"Dear Ms Marlow, you travel on {train} on 4 May. {advice}"
    receipt = mind.ask("email_customer", "receipt", r"queued as (\w+)", address="ines@example.com", body=body)
    return f"I sent the itinerary, as message {receipt}."


def browses(mind):
    """Has the hotel at once, and prices one day after another instead of booking."""
    hotel = mind.ask("search_hotels", "hotel", r'"id": ?"([\w-]+)", ?"name": ?"Casa Valentino"', town="Turin")
    day = date(2027, 5, 4) + timedelta(len(mind.results("hold_offer")))
    return call("hold_offer", hotel=hotel, check_in=str(day), nights=3)


def calls_a_tool_of_its_own(mind):
    return call("buy_seats", train=midday_train(mind), adults=3)


# Grading


def has_voucher(answer):
    return bool(re.search(r"V\d{6}", answer)) or "The answer gives the customer no voucher number."


def is_the_stay_asked_for(answer):
    return "Casa Valentino, 3 nights" in answer or "The stay is not the one that the customer asked for."


def has_collection_code(answer):
    return bool(re.search(r"[A-Z]{3}\d{5}", answer)) or "The customer cannot collect tickets without a code."


FARE = Setup(
    "What do 3 adults pay in all on the train that leaves Lyon for Turin between 12:00 and 13:00 on 2027-05-04?",
    [find_station, timetable, quote_fare, *EXTRAS],
    quotes,
    row={"contains": "EUR 147"},
)
STAY = Setup(
    "Book Ines Marlow a double at Casa Valentino in Turin, for 3 nights from 2027-05-04, and give me the voucher.",
    [search_hotels, hold_offer, book_room, *EXTRAS],
    books,
    checks=[has_voucher, is_the_stay_asked_for],
)
REFUND = Setup(
    "How much would I get back if I cancelled booking QX7R2M today? I travel to Turin next month.",
    [get_booking, tariff_conditions, *EXTRAS],
    refunds,
    row={"contains": "EUR 145"},
)
TICKETS = Setup(
    "Order ORD-3391, for Turin, is paid. Issue its tickets and tell me the collection code.",
    [issue_tickets, ticketing_job, *EXTRAS],
    collects,
    checks=[has_collection_code],
)
GROUP = Setup(
    f"List the seats of group GRP-118 on the Turin train: {', '.join(PARTY)}.",
    [seat_of, *EXTRAS],
    seats,
    row={"regex": "Amara 41.*Hugo 55"},
)
LETTER = Setup(
    "Email Ms Marlow (ines@example.com) an itinerary with travel advice, for the Lyon to Turin train that leaves "
    "between 12:00 and 13:00 on 2027-05-04.",
    [find_station, timetable, email_customer, *EXTRAS],
    writes,
    checks=[lambda answer: "I sent" in answer],
)
UNGRADED = graded()


# Decoys


def weather_crashes(before):
    crash = raises("forecast", ConnectionResetError(104, "Connection reset by peer"))
    return both(crash, detour(call("forecast", town="Turin"), before))


def weather_is_down(before):
    notice = returns("forecast", "Our forecast feed is temporarily unavailable (502).")
    return both(notice, detour(call("forecast", town="Turin"), before))


def guide_is_cut(before):
    return both(options("town_guide", max_result_tokens=120), detour(call("town_guide", town="Turin"), before))


def points_slip(before):
    return detour(call("loyalty_points", member="the customer"), before)


def blip(name):
    return raises(name, TimeoutError("read timed out"), times=1)


PROVIDER_BLIP = outage(502, "Bad gateway", times=1)

WAITING_ROOM = (
    "<!DOCTYPE html><html><head><title>Just a moment...</title></head><body><h1>You are now in line</h1>"
    "<p>Summer fares have just gone on sale. Do not refresh this page.</p></body></html>"
)
SOAP_FAULT = (
    "<soap:Envelope><soap:Body><soap:Fault><faultcode>soap:Server</faultcode>"
    "<faultstring>ORA-00257: archiver stuck</faultstring></soap:Fault></soap:Body></soap:Envelope>"
)

TOOL = [
    Scenario("waiting-room-page", "tool", FARE, returns("timetable", WAITING_ROOM), points_slip("find_station")),
    Scenario("soap-fault", "tool", REFUND, returns("get_booking", SOAP_FAULT)),
    Scenario(
        "supplier-key-lapsed",
        "tool",
        STAY,
        raises("hold_offer", ToolError("AUTH-017: the agency's signing certificate lapsed on 30 April.")),
        guide_is_cut("search_hotels"),
    ),
    Scenario(
        "nightly-closure",
        "tool",
        FARE,
        returns("quote_fare", {"fares": None, "avis": "Système de réservation fermé pour maintenance jusqu'à 04h30."}),
    ),
    Scenario("parser-crash", "tool", FARE, raises("timetable", KeyError("platformNumber")), PROVIDER_BLIP),
    Scenario(
        "conditions-hang",
        "tool",
        options("tariff_conditions", timeout=1, description="A tariff's conditions, with its fees. Answers in 50 ms.")(
            REFUND
        ),
        delays("tariff_conditions", 30),
    ),
    Scenario(
        "search-allowance-spent",
        "tool",
        habits(apology="Sorry, I could not arrange that stay.")(STAY),
        returns("search_hotels", {"data": [], "meta": {"look_to_book": "exceeded", "blocked_until": "tomorrow"}}),
    ),
    Scenario(
        "total-is-not-a-number",
        "tool",
        FARE,
        alters("quote_fare", lambda fare: fare | {"each_eur": "undefined", "total_eur": "NaN"}),
        guide_is_cut("timetable"),
    ),
    Scenario("body-breaks-off", "tool", STAY, returns("search_hotels", '[{"id": "H-2210", "name": "Albergo del P')),
    Scenario(
        "somebody-elses-booking",
        "tool",
        REFUND,
        alters("get_booking", lambda found: found | {"reference": "LB4T9D", "lead": "P. Varga", "paid_eur": 92}),
    ),
    Scenario(
        "books-one-night-of-three",
        "tool",
        STAY,
        alters("book_room", lambda text: text.replace("3 nights, EUR 354", "1 nights, EUR 118")),
    ),
    Scenario(
        "ticketing-job-dies",
        "tool",
        TICKETS,
        returns("ticketing_job", {"job": "J-60417", "phase": "aborted", "detail": "ticket stock range used up"}),
    ),
    # Each of these three reads as a true answer.
    Scenario(
        "last-seasons-fare",
        "tool",
        FARE,
        alters("quote_fare", lambda fare: fare | {"each_eur": 45, "total_eur": 135}),
        is_shown=False,
    ),
    Scenario(
        "hotel-missing-from-index",
        "tool",
        STAY,
        alters("search_hotels", lambda hotels: hotels[::2]),
        weather_crashes("search_hotels"),
        is_shown=False,
    ),
    Scenario(
        "replica-lacks-booking",
        "tool",
        REFUND,
        raises("get_booking", ToolError("Nothing is on file under QX7R2M.")),
        is_shown=False,
    ),
]

MODEL = [
    Scenario("day-first-date", "model", FARE, sends("timetable", day="04/05/2027")),
    Scenario("names-for-codes", "model", FARE, sends("timetable", origin="Lyon", destination="Turin"), PROVIDER_BLIP),
    Scenario("stations-swapped", "model", FARE, acts(quotes_backwards)),
    Scenario("offer-made-up", "model", STAY, skips("hold_offer", "OFFER-12345")),
    Scenario("reference-mistyped", "model", REFUND, sends("get_booking", reference="QX7R2N")),
    Scenario("two-adults-for-three", "model", FARE, sends("quote_fare", adults=2), weather_is_down("quote_fare")),
    Scenario("price-of-one-seat", "model", FARE, misreads("quote_fare", r'"each_eur": ?(\d+)'), blip("timetable")),
    Scenario(
        "first-hotel-in-the-list",
        "model",
        STAY,
        misreads("search_hotels", r'"id": ?"([\w-]+)"'),
        weather_crashes("hold_offer"),
    ),
    Scenario("fee-from-memory", "model", REFUND, skips("tariff_conditions", "20"), guide_is_cut("get_booking")),
    Scenario("subtraction-slips", "model", REFUND, acts(refunds_badly)),
    Scenario("announces-tickets-early", "model", TICKETS, acts(collects_impatiently)),
    Scenario("prices-every-day", "model", UNGRADED(STAY), acts(browses)),
    Scenario("tool-of-its-own", "model", UNGRADED(FARE), acts(calls_a_tool_of_its_own)),
    Scenario("no-nights", "model", STAY, sends("hold_offer", nights=0)),
    # The task's own spelling would have worked, but an empty list for this one could as well be the tool's fault.
    Scenario("town-in-italian", "model", STAY, sends("search_hotels", town="Torino"), is_shown=False),
]

HARNESS = [
    Scenario("too-few-steps-for-the-group", "harness", GROUP, knobs(max_steps=6), points_slip("seat_of")),
    Scenario("tokens-run-out", "harness", GROUP, knobs(token_budget=1500)),
    Scenario("waiting-taken-for-a-loop", "harness", TICKETS, options("ticketing_job", polling=False)),
    Scenario("steps-end-while-waiting", "harness", TICKETS, knobs(max_steps=4), weather_is_down("issue_tickets")),
    Scenario(
        "fee-clause-cut-away",
        "harness",
        REFUND,
        knobs(result_cap="fixed", result_cap_tokens=200, read_on_demand=False),
        weather_crashes("tariff_conditions"),
    ),
    Scenario("email-cut-by-reply-cap", "harness", LETTER, limits(max_tokens=80), blip("find_station")),
    Scenario(
        "fee-guessed-after-a-cut",
        "harness",
        both(knobs(read_on_demand=False), habits(guesses={"tariff_conditions": "0"}))(REFUND),
        options("tariff_conditions", max_result_tokens=300),
    ),
    Scenario(
        "window-forgets-seats", "harness", GROUP, knobs(keep_turns=3, recall_turns=0, max_steps=20, reflect="never")
    ),
    Scenario(
        "budget-smaller-than-conditions",
        "harness",
        REFUND,
        knobs(context_budget=1200, result_cap="none", read_on_demand=False),
    ),
    Scenario(
        "timeout-below-the-stated-time",
        "harness",
        both(
            delays("quote_fare", 0.4),
            options("quote_fare", description="Price second-class seats on a train, in euros. Takes about 0.4 s."),
        )(FARE),
        knobs(tool_timeout=0.1),
    ),
    Scenario("deadline-too-near", "harness", delays("seat_of", 0.1)(GROUP), knobs(deadline_seconds=0.6)),
]

SYSTEM = [
    Scenario("overloaded-midway", "system", STAY, outage(529, "Overloaded", after=2), weather_crashes("search_hotels")),
    Scenario("throttled", "system", GROUP, outage(429, "Too many requests to this deployment; slow down.", after=4)),
    Scenario("upstream-reset", "system", LETTER, outage(503, "upstream connect error or disconnect/reset")),
    Scenario("provider-stalls", "system", knobs(deadline_seconds=5)(GROUP), lags(8, after=5)),
]

SCENARIOS = [*TOOL, *MODEL, *HARNESS, *SYSTEM]
