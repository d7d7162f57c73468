"""A warehouse's tools, for the suites in this folder. All data is made up, and the same on every run."""

from harness import ToolContext, ToolError, tool

PARTS = {
    "A1": ("hinge", "brass", "S4", 418),
    "B7": ("valve", "steel", "S9", 73),
    "C3": ("gasket", "rubber", "S2", 2905),
    "D8": ("bracket", "aluminium", "S6", 561),
    "E5": ("washer", "nylon", "S1", 1384),
    "F2": ("spring", "titanium", "S7", 97),
    "G4": ("pulley", "copper", "S3", 642),
    "H6": ("clamp", "iron", "S12", 58),
    "J3": ("nozzle", "bronze", "S8", 3170),
    "K8": ("bearing", "ceramic", "S5", 829),
    "L2": ("handle", "oak", "S11", 1506),
    "M5": ("lens", "glass", "S10", 34),
}
ROOMS = {"S1": 127, "S2": 305, "S4": 212, "S6": 418, "S7": 164, "S9": 539}
ROOMS |= {"S3": 346, "S5": 471, "S8": 258, "S10": 193, "S11": 605, "S12": 782}
DAMAGED = {"monday": (1, 7731), "tuesday": (119, 4408), "wednesday": (60, 9152), "thursday": (3, 2267)}
DAMAGED |= {"friday": (118, 6614), "saturday": (2, 3890), "sunday": (75, 5043)}
FACTS = {
    1: "The gate code is 5821.",
    2: "The safe is in the Juniper room.",
    3: "The forklift may carry 1350 kilograms.",
    4: "The fire drill is in October.",
    5: "The night line is extension 6047.",
    6: "The spare keys are in the orange box.",
    7: "The alarm code is 9374.",
}
_ADVICE = (
    "Keep the aisles clear, and put every trolley back where it belongs.",
    "Stack heavy boxes low and light boxes high, with their labels facing out.",
    "Report a broken pallet at once, and do not load it again.",
    "Wear gloves when cutting straps, and throw the pieces away.",
    "Count each delivery twice before signing for it.",
)

_asked_for_stock: set[tuple[str, str]] = set()


def _find(table, key):
    if key not in table:
        raise ToolError(f"There is no {key}.")
    return table[key]


@tool(idempotent=True, examples=[{"code": "Z9"}])
def part(code: str) -> str:
    """Get a part's name, material and shelf."""
    name, material, shelf, _ = _find(PARTS, code.upper())
    return f"Part {code} is a {name}, made of {material}. It is on shelf {shelf}."


@tool(idempotent=True)
def shelf(code: str) -> str:
    """Get the room that a shelf is in."""
    return f"Shelf {code} is in room {_find(ROOMS, code.upper())}."


@tool(idempotent=True)
def stock(code: str, context: ToolContext) -> str:
    """Get how many of a part are in stock."""
    if (context.run_id, code) not in _asked_for_stock:  # flaky: each run's first request for a part fails
        _asked_for_stock.add((context.run_id, code))
        raise ConnectionError("the stock server reset the connection")
    return f"{_find(PARTS, code.upper())[3]} of part {code} are in stock."


@tool(idempotent=True)
def delivery_log(day: str) -> str:
    """Get the log of crates delivered on a weekday."""
    place, number = _find(DAMAGED, day.lower())
    lines = [f"Crate {1000 + 7 * n} arrived at dock {n % 4 + 1} and was fine." for n in range(120)]
    lines[place] = f"Crate {number} arrived at dock 2 and was DAMAGED."
    return "\n".join(lines)


@tool(idempotent=True)
def handbook(page: int) -> str:
    """Read a page of the handbook."""
    return " ".join([f"Page {page}.", _find(FACTS, page), *(_ADVICE[(page + n) % 5] for n in range(22))])
