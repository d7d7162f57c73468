"""The data in a result reaches the model, whatever holds it."""

import asyncio
import itertools
import json
import sqlite3
import threading
import time
from collections import deque
from dataclasses import dataclass
from datetime import date

import numpy as np
import pytest

from harness import ToolError, tool
from harness.tools import values


def job(function, **options):
    return tool(function, name="job", description="Do it.", **options)


def generator():
    yield from (1, 2)


async def async_generator():
    for each in (1, 2):
        yield each


async def gives_an_async_generator():
    return async_generator()


def query(sql="SELECT 1 AS a, 'x' AS b", rows=sqlite3.Row):
    connection = sqlite3.connect(":memory:")  # which only its own thread may use
    connection.row_factory = rows
    return connection.execute(sql)


@dataclass
class Holder:
    held: object


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (generator, [1, 2]),
        (async_generator, [1, 2]),
        (gives_an_async_generator, [1, 2]),
        (lambda: map(str, (1, 2)), ["1", "2"]),
        (lambda: query(), [{"a": 1, "b": "x"}]),
        (lambda: {"rows": query(rows=None)}, {"rows": [[1, "x"]]}),
        (lambda: query("SELECT 1 AS id, 2 AS id").fetchone(), [["id", 1], ["id", 2]]),
        (lambda: np.arange(1200) % 2, [0, 1] * 600),
        (lambda: {np.int64(1): Holder(np.float32(0.5))}, {"1": {"held": 0.5}}),
        (lambda: np.array(["2030-01-02"], "datetime64[ns]"), ["2030-01-02T00:00:00.000000000"]),
        (lambda: {date(2030, 1, 2): generator()}, {"2030-01-02": [1, 2]}),
        (lambda: [{"b", "a"}, deque([1]), range(2), {"k": 1}.values()], [["a", "b"], [1], [0, 1], [1]]),
    ],
)
async def test_the_data_reaches_the_model(called, function, expected):
    assert json.loads((await called(job(function))).call.messages[0].text) == expected


async def test_a_table_reaches_the_model_whole(called):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"n": range(100), "day": pandas.to_datetime(["2030-01-02", None] * 50)})
    table = json.loads((await called(job(lambda: frame))).call.messages[0].text)
    assert (table["columns"], [row[0] for row in table["data"]]) == (["n", "day"], list(range(100)))


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda: object(), "type object"),
        (lambda: [Holder(generator)], "type function"),
        (lambda: {"later": async_generator()}, "type async_generator"),
        (lambda: itertools.count(), "more than 50 items"),
        (lambda: range(10**12), "more than 50 items"),
        (lambda: np.zeros((10, 10)), "more than 50 items"),
        (lambda: itertools.repeat("x" * 10_000_000), "longer than"),
    ],
)
async def test_a_result_that_cannot_be_given_says_why(called, monkeypatch, function, named):
    monkeypatch.setattr(values, "MOST_ITEMS", 50)
    run = await called(job(function))
    assert run.call.status == "invalid_result"
    assert named in run.text


@pytest.mark.parametrize(("error", "status"), [(OSError("gone"), "error"), (ToolError("gone"), "refused")])
async def test_what_a_generator_raises_is_what_the_tool_raised(called, error, status):
    def failing():
        yield 1
        raise error

    assert (await called(job(failing))).call.status == status


async def test_a_generator_is_stopped_at_the_timeout(called):
    closed = threading.Event()

    def endless():
        try:
            while True:
                yield time.sleep(0.01)
        finally:
            closed.set()

    assert (await called(job(endless, timeout=0.1))).call.status == "timeout"
    assert await asyncio.to_thread(closed.wait, 30)


async def total(numbers):
    return f"total {sum(numbers)}"


async def refusal(_):
    return False


async def crash(_):
    raise KeyError("price")


async def hang(_):
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("function", "options", "status", "text"),
    [
        (generator, {"formatter": total}, "ok", "total 3"),
        (generator, {"formatter": lambda rows: total(rows), "validator": all}, "ok", "total 3"),
        (lambda: query(), {"formatter": lambda cursor: cursor.fetchone()["b"]}, "ok", "x"),
        (generator, {"validator": refusal}, "invalid_result", "rejected"),
        (generator, {"validator": total}, "invalid_result", "total 3"),
        (generator, {"formatter": crash}, "invalid_result", "KeyError"),
        (generator, {"validator": hang, "timeout": 0.05}, "timeout", "timed out"),
        (generator, {"validator": lambda _: "Too few."}, "invalid_result", "Too few."),
        (lambda: " fine ", {"validator": str.strip}, "ok", "fine"),
        (lambda: {"id": "a1"}, {"validator": lambda row: row.get("id")}, "ok", "a1"),
    ],
)
async def test_formatters_and_validators_are_heard(called, function, options, status, text):
    run = await called(job(function, **options))
    assert run.call.status == status
    assert text in run.text
