"""Idle agents leave the scrape, and only so many are in it. Each test runs on a process's sink and on the exporter."""

import json
import re
import subprocess
import time

import msgspec
import pytest

from harness import Agent
from harness.testing import ScriptedModel
from harness_telemetry.events import Ended, RolledBack, Started
from harness_telemetry.journal.feed import Feed, save_checkpoint
from harness_telemetry.metrics_server.follower import Follower
from harness_telemetry.recorder import record_after_end
from harness_telemetry.sinks import Sinks, roster
from harness_telemetry.vocabulary import Labels
from support.services import binary
from support.shared import ROOT
from support.telemetry import lookup, the_journal

MINUTE, HOUR, DAY = 60, 3600, 86_400
TASKS, IN_FLIGHT, LOST = "harness_tasks_total", "harness_tasks_in_flight", "harness_telemetry_lost_total"


class World:
    """Real runs on a clock that the test moves."""

    def __init__(self, source, registry):
        self.source, self.registry, self.now = source, registry, 1_900_000_000
        self._follower = None

    def agent(self, name, passes=True, tools=(lookup,)):
        model, checks = ScriptedModel(lambda _: "Done."), [lambda answer: passes]
        return Agent(model, name=name, tools=tools, checks=checks, registry=self.registry)

    async def run(self, name, times=1, passes=True):
        agent = self.agent(name, passes)
        return [await agent.run("Go.") for _ in range(times)][-1]

    def roll_back(self, result):
        run = the_journal().get(result.run_id)
        record_after_end(Sinks(registry=self.registry), the_journal(), run, [RolledBack()])

    def restart(self):
        if self._follower:
            self._follower.checkpoint()
        self._follower = None

    def scrape(self):
        if self.source == "process":
            families = self.registry.collect()
        else:
            self._follower = self._follower or Follower(the_journal())
            families = self._follower.families(for_prometheus=True)
        return [sample for family in families for sample in family.samples]

    def totals(self, metric=TASKS):
        """By agent, in one scrape."""
        found = {}
        for each in self.scrape():
            if each.name == metric:
                found[each.labels["agent"]] = found.get(each.labels["agent"], 0) + each.value
        return found

    def settled(self, metric=TASKS):
        self.scrape()
        return self.totals(metric)


@pytest.fixture(params=["process", "exporter"])
def world(request, observed, monkeypatch):
    world = World(request.param, observed.registry)
    monkeypatch.setattr(roster, "LEAST_MEMBERS", 1)
    monkeypatch.setattr(time, "time_ns", lambda: world.now * 10**9)
    return world


only_exporter = pytest.mark.parametrize("world", ["exporter"], indirect=True)
only_process = pytest.mark.parametrize("world", ["process"], indirect=True)


async def test_an_idle_agent_leaves_and_comes_back_where_it_left_off(world):
    await world.run("weekly", 2)
    world.now += DAY
    await world.run("daily")
    assert world.settled() == {"weekly": 2, "daily": 1}
    whole = {(each.name, *each.labels.values()) for each in world.scrape()}

    world.now += DAY + 1
    assert {each.labels["agent"] for each in world.scrape()} == {"daily"}

    world.restart()
    await world.run("weekly", 3)
    world.restart()
    assert [world.totals()["weekly"] for _ in range(3)] == [2, 5, 5]
    assert {(each.name, *each.labels.values()) for each in world.scrape()} == whole


async def test_the_latest_agents_stay_however_idle(world, monkeypatch):
    monkeypatch.setattr(roster, "LEAST_MEMBERS", 2)
    for name in "abc":
        await world.run(name)
        world.now += 1
    world.now += 100 * DAY
    assert world.totals() == {"b": 1, "c": 1}


async def test_what_prometheus_has_not_had_is_shown_before_the_agent_leaves(world):
    await world.run("a")
    world.settled()
    await world.run("a", 2)
    world.now += 3 * DAY
    await world.run("b")
    world.restart()
    assert [world.totals().get("a") for _ in range(2)] == [3, None]


async def test_a_return_long_before_the_scrape_is_no_burst(world):
    await world.run("a")
    world.now += 3 * DAY
    await world.run("b")
    assert "a" not in world.totals()
    await world.run("a", 2)
    world.now += HOUR
    assert world.totals()["a"] == 3


async def test_past_the_limit_runs_are_pooled_and_reported_until_an_idle_agent_gives_way(world, monkeypatch, caplog):
    monkeypatch.setenv("HARNESS_METRICS_LIMIT", "2")
    for name in "abcd":
        await world.run(name)
        world.now += 1
    assert world.totals(LOST)["_other"] == 0
    assert world.totals(LOST)["_other"] > 0
    assert world.totals() == {"a": 1, "b": 1, "_other": 2}
    assert {each.labels["origin"] for each in world.scrape() if each.labels.get("outcome")} == {"live", "overflow"}
    assert re.search("'c' .* raise HARNESS_METRICS_LIMIT", caplog.text)

    world.restart()
    world.now += HOUR
    for name in "bd":
        await world.run(name)
    assert world.settled() == {"b": 2, "d": 1, "_other": 2}


@only_process
async def test_agents_that_never_ran_take_nobodys_place(world, monkeypatch):
    monkeypatch.setenv("HARNESS_METRICS_LIMIT", "2")
    for name in "abc":
        world.agent(name)
    await world.run("d")
    assert [world.totals() for _ in range(2)] == [{"b": 0, "d": 0}, {"b": 0, "d": 1}]


@only_process
def test_a_run_in_flight_keeps_its_place_and_takes_its_count_out_of_the_pool(world, monkeypatch):
    monkeypatch.setenv("HARNESS_METRICS_LIMIT", "2")
    sink = Sinks(registry=world.registry).metrics

    def record(name, kind):
        sink.record(Labels(name, "v", "live"), "", kind(ended=time.time_ns()))

    for name, kind in [("stalled", Started), ("brief", Started), ("brief", Ended), *[("late", Started)] * 2]:
        record(name, kind)
    assert world.settled(IN_FLIGHT) == {"stalled": 1, "brief": 0, "_other": 2}
    world.now += 3 * DAY
    record("late", Ended)
    assert world.settled(IN_FLIGHT) == {"stalled": 1, "late": 1}


async def test_the_longest_retired_are_forgotten(world, monkeypatch):
    monkeypatch.setattr(roster, "MOST_RETIRED", 1)
    for name in "abc":
        await world.run(name, 2)
        world.settled()
        world.now += 3 * DAY
    for name in "ab":
        await world.run(name)
    assert world.settled() == {"a": 1, "b": 3}


@only_process
async def test_a_bad_limit_is_named(world, monkeypatch, caplog):
    monkeypatch.setenv("HARNESS_METRICS_LIMIT", "lots")
    await world.run("a")
    assert world.totals() == {"a": 1}
    assert "HARNESS_METRICS_LIMIT must be a whole number" in caplog.text


@only_exporter
async def test_old_losses_are_no_news_and_new_ones_bring_an_agent_back(world):
    async def lose(count):
        the_journal().writer.note_loss(Labels("a", "default", "live"), "spans", count)
        await world.run("b")  # whose commit carries it

    await world.run("a")
    world.now += 3 * DAY
    await lose(3)
    assert "a" not in world.settled(LOST)
    await lose(2)
    assert [world.totals(LOST)["a"] for _ in range(2)] == [3, 5]


@only_exporter
async def test_a_checkpoint_without_a_roster_is_aged_by_its_exemplars(world):
    for name in "abc":
        await world.run(name)
        world.now += DAY - 1
    position = Follower(the_journal()).checkpoint()
    saved = msgspec.json.decode(Feed(the_journal().database).saved_totals())
    del saved["roster"]
    with the_journal().database.transaction() as transaction:
        save_checkpoint(transaction, position, msgspec.json.encode(saved))
    assert world.totals() == {"b": 1, "c": 1}


async def test_prometheus_raises_the_true_alerts_and_no_other(world, monkeypatch, tmp_path):
    """The shipped rules read these scrapes. An idle agent gives way after an hour, which keeps the story short."""
    monkeypatch.setenv("HARNESS_METRICS_LIMIT", "2")
    world.agent("fine")
    scrapes = []

    def scrape(minutes):
        """Nothing changes after the second scrape."""
        now = [{_series(each): each.value for each in world.scrape() if each.name in read} for _ in range(2)]
        scrapes.extend([now[0], *[now[1]] * (minutes - 1)])
        world.now += minutes * MINUTE

    rules = sorted((ROOT / "telemetry/prometheus/rules").glob("*.yml"))
    read = {TASKS, IN_FLIGHT, LOST, "harness_rollbacks_total", "harness_steps_total"}
    world.agent("broken")
    scrape(1)
    await world.run("fine", 2)
    await world.run("broken", 12)
    scrape(65)
    for name in "xy":
        await world.run(name)
    scrape(65)
    assert not any('agent="fine"' in each for each in scrapes[-1])
    returned = len(scrapes)
    last = await world.run("fine", 12)
    await world.run("broken", 12, passes=False)
    await world.run("crowded out", 12, passes=False)
    world.roll_back(last)
    scrape(6)

    def values(name):
        """A series that leaves is marked stale, as Prometheus does."""
        column = [each.get(name) for each in scrapes]
        return " ".join(
            str(now) if now is not None else "_" if was is None else "stale"
            for was, now in zip([None, *column], column, strict=False)
        )

    def check(expr, minute, expected):
        samples = [{"labels": labels, "value": value} for labels, value in expected.items()]
        return {"expr": expr, "eval_time": f"{minute}m", "exp_samples": samples}

    ever, end = "group by (alertname, agent) (count_over_time(ALERTS[1w]))", len(scrapes) - 1
    true_alerts = [
        ("HarnessSuccessRateLow", "broken"),
        ("HarnessVariantRolledBack", "fine"),
        ("HarnessTelemetryLost", "_other"),
    ]
    week = f'round(sum by (agent) (increase({TASKS}{{agent=~"fine|broken"}}[1w])))'
    case = {
        "interval": "1m",
        "input_series": [
            {"series": 'up{job="harness"}', "values": f"1x{end}"},
            *({"series": name, "values": values(name)} for name in set().union(*scrapes)),
        ],
        "promql_expr_test": [
            check(ever, returned, {}),
            check(ever, end, {f'{{alertname="{name}", agent="{agent}"}}': 1 for name, agent in true_alerts}),
            check(week, end, {'{agent="fine"}': 14, '{agent="broken"}': 24}),
        ],
    }
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": list(map(str, rules)), "tests": [case]}))
    done = subprocess.run([binary("promtool"), "test", "rules", "test.yml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


async def test_an_old_rollback_never_leaves_so_it_is_never_news_again(world):
    world.roll_back(await world.run("a"))
    world.settled()
    world.now += 3 * DAY
    await world.run("b")
    left = [(each.name, each.value) for each in world.scrape() if each.labels["agent"] == "a"]
    assert left == [("harness_rollbacks_total", 1)]


def _series(sample):
    labels = ",".join(f'{name}="{value}"' for name, value in sample.labels.items())
    return f"{sample.name}{{{labels}}}"
