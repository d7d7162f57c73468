"""A ferry company's tools, for the suites in this folder. All data is made up, and the same on every run."""

from harness import ToolContext, ToolError, tool

_NAMES = ("Aalto", "Brandt", "Costa", "Dahl", "Engel", "Faro", "Grieg", "Holm", "Ibsen", "Jansson", "Kallas", "Lund")
_VESSELS = ("Puffin", "Gannet", "Petrel", "Fulmar", "Skua", "Tern", "Eider", "Shag", "Auk", "Loon")
_CAPTAINS = ("Moreau", "Nyberg", "Okoye", "Pires", "Quist", "Rahman", "Sousa", "Tamm", "Ulrich", "Varga")
_PORTS = ("Arvik", "Bodal", "Corran", "Drumla", "Eskby", "Fanad", "Gruna", "Hestvik", "Inver", "Jarlsund")
_GOODS = ("timber", "flour", "tiles", "wool", "cement", "apples", "paper")

BOOKINGS = {f"BK-{4100 + 37 * n}": (name, f"SL-{210 + 13 * (n % 10)}", 301 + 17 * n) for n, name in enumerate(_NAMES)}
SAILINGS = {f"SL-{210 + 13 * n}": (_VESSELS[n * 3 % 10], f"{7 + n}:{10 + 5 * n}", _PORTS[n]) for n in range(10)}
VESSELS = {name: (_CAPTAINS[n], 1987 + 3 * n, 140 + 23 * n) for n, name in enumerate(_VESSELS)}
FARES = {port: 19 + 7 * n for n, port in enumerate(_PORTS)}

_asked_for_fares: set[tuple[str, str]] = set()


def _find(table, key, kind):
    found = next((value for name, value in table.items() if name.lower() == key.strip().lower()), None)
    if found is None:
        raise ToolError(f"No {kind} {key} was found.")
    return found


def _number(table, key, kind):
    return list(table.values()).index(_find(table, key, kind))


@tool(idempotent=True)
def find_booking(surname: str) -> str:
    """Find a passenger's booking reference."""
    references = {name: reference for reference, (name, _, _) in BOOKINGS.items()}
    return f"{surname} has the booking {_find(references, surname, 'passenger')}."


@tool(idempotent=True)
def booking(reference: str) -> dict:
    """Get a booking's passenger, sailing and cabin, by a reference such as BK-1234."""
    passenger, sailing, cabin = _find(BOOKINGS, reference, "booking")
    return {"passenger": passenger, "sailing": sailing, "cabin": cabin}


@tool(idempotent=True)
def sailing(code: str) -> str:
    """Get a sailing's vessel, departure time and destination, by a code such as SL-100."""
    vessel, time, port = _find(SAILINGS, code, "sailing")
    return f"Sailing {code} leaves at {time} for {port}, on the vessel {vessel}."


@tool(idempotent=True)
def vessel(name: str) -> dict:
    """Get a vessel's captain, year built and seats."""
    return dict(zip(("captain", "built", "seats"), _find(VESSELS, name, "vessel"), strict=True))


@tool(idempotent=True)
def fare(port: str, context: ToolContext) -> str:
    """Get the adult fare to a port."""
    if (context.run_id, port) not in _asked_for_fares:  # flaky: each run's first request for a port fails
        _asked_for_fares.add((context.run_id, port))
        raise TimeoutError("the pricing service did not answer")
    return f"The adult fare to {port} is {_find(FARES, port, 'port')} euros."


@tool(idempotent=True)
def engine_log(vessel: str) -> str:
    """Get today's engine log of a vessel."""
    n = _number(VESSELS, vessel, "vessel")
    lines = [f"{6 + at // 12:02}:{at % 12 * 5:02} oil {60 + at * 7 % 9} C, all normal" for at in range(110)]
    at = 8 + n * 31 % 95
    lines[at] = f"{lines[at][:5]} ALARM {5200 + 83 * n}: coolant pump stopped"
    return "\n".join(lines)


@tool(idempotent=True)
def cargo(code: str) -> list[dict]:
    """List the freight on a sailing."""
    n = _number(SAILINGS, code, "sailing")
    return [
        {"unit": f"U{500 + at}", "goods": _GOODS[(at + n) % 7], "kg": 800 + (at * 137 + n * 59) % 2100}
        for at in range(70)
    ]
