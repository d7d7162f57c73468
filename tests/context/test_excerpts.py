"""What a result that is too long for the window keeps under `default`."""

import itertools
import json
import random

import pytest

from harness import tool
from support.provider import call
from support.watched import watch

ODD = "13:40 door 7 forced open by badge 4471"


def log_with(odd, at, lines=400):
    rows = [f"{8 + n // 60:02}:{n % 60:02} door {n % 5} closed as scheduled" for n in range(lines)]
    return "\n".join([*rows[:at], odd, *rows[at:]])


def fetching(value, **options):
    return tool(lambda: value, name="fetch", description="Fetch it.", idempotent=True, **options)


@pytest.fixture
def shown(serve, agent_on):
    async def run(value, task="What happened?", fetches=1, window=2048, policy=None, **options):
        provider = serve(*(call("fetch") for _ in range(fetches)), "Done.")
        agent = agent_on(provider, {"context_window": window}, policy, tools=[fetching(value, **options)])
        assert (await watch(agent, task)).ending == ("success", "answered", "none")
        return [request.results[-1] for request in provider.requests if "tools" in request and request.results]

    return run


@pytest.mark.parametrize("at", [0, 37, 200, 399])
async def test_the_line_that_differs_is_kept_wherever_it_is(shown, at):
    (text,) = await shown(log_with(ODD, at))
    assert ODD in text and "[Truncated:" in text and len(text) < 3000


async def test_the_released_cap_still_keeps_only_the_ends(shown):
    (text,) = await shown(log_with(ODD, 200), policy={"result_cap": "scaled"})
    assert ODD not in text and text.startswith("08:00 door 0") and text.endswith("14:39 door 4 closed as scheduled")


async def test_a_result_that_the_window_has_room_for_is_not_cut(shown):
    log = log_with(ODD, 30, lines=60)  # well over a fifth of the window
    assert await shown(log) == [log]


async def test_a_tools_own_cap_holds_whatever_room_there_is(shown):
    (text,) = await shown(log_with(ODD, 30, lines=60), window=50_000, max_result_tokens=100)
    assert ODD in text and len(text) < 700


@pytest.mark.parametrize("wrap", [list, lambda rows: {"total": len(rows), "rows": rows}])
async def test_json_stays_valid_and_keeps_the_row_that_the_task_names(shown, wrap):
    rows = [{"seat": f"R{n}", "holder": f"guest {n * 7}", "paid": n % 2 == 0} for n in range(100, 500)]
    (text,) = await shown(wrap(rows), "Who holds seat R333?")
    kept = json.loads(text)
    assert rows[233] in (kept if isinstance(kept, list) else kept["rows"])


@pytest.mark.parametrize(
    "wrap",
    [
        lambda rows: ["ok", rows],
        lambda rows: [{"rows": rows[:1]}] * 8 + [{"rows": rows}],
        lambda rows: {f"field{n}": n for n in range(30)} | {"rows": rows},
        lambda rows: {f"hall{n}": rows if n == 17 else rows[:60] for n in range(30)},
        lambda rows: {f"hall{n}": {f"row{m}": rows[n * 15 + m] for m in range(15)} for n in range(20)},
    ],
)
async def test_a_row_that_is_too_large_to_fit_is_cut_and_not_dropped(shown, wrap):
    rows = [{"seat": n, "holder": "Zelda" if n == 150 else "nobody"} for n in range(300)]
    (text,) = await shown(wrap(rows), "Where does Zelda sit?")
    assert json.loads(text) and json.dumps(rows[150]) in text


async def test_a_result_that_is_fetched_again_shows_other_parts(shown):
    dice = random.Random(1)
    names = ["".join(dice.choices("abcdefgh", k=8)) for _ in range(2000)]
    first, second = await shown("\n".join(names), fetches=2, window=50_000, max_result_tokens=300)
    assert len(set(second.splitlines()) - set(first.splitlines())) > len(second.splitlines()) / 2


@pytest.mark.parametrize("seed", range(12))
async def test_any_json_stays_valid_and_within_the_window(shown, seed):
    dice = random.Random(seed)

    def value(depth):
        kind = dice.choice("ldst" if depth < 3 else "st")
        if kind in "st":
            return (
                dice.random()
                if kind == "s"
                else dice.choice(['a "b"\n', "城市。", "x", "so on. "]) * dice.randrange(300)
            )
        parts = [value(depth + 1) for _ in range(dice.choice([0, 3, 30]))]
        return parts if kind == "l" else {f"field{n}": each for n, each in enumerate(parts)}

    (text,) = await shown({"first": [value(1) for _ in range(9)], "second": "word " * 3000})
    assert json.loads(text).keys() == {"first", "second", "_notice"} and len(text) < 8000


async def test_a_summary_that_copies_the_record_is_not_kept(serve, agent_on):
    pages, words = iter(range(12)), ["".join(each) for each in itertools.product("klmno", repeat=3)]

    def page(number: int) -> str:
        """Read a page."""
        return " ".join(f"{'abcdefghijkl'[number]}{each}" for each in words)

    def reply(request):
        if "tools" not in request:
            return " ".join(f"a{each}" for each in words[:60])
        return call("page", {"number": number}) if (number := next(pages, None)) is not None else "Done."

    run = await watch(agent_on(serve(reply), {"context_window": 2000}, {"mask": False}, tools=[page]))
    assert run.of("context.compress")[0].note == "The summary only copied the record."
