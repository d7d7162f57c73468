"""The benchmark of blame still runs, scores what blame says, and refuses a scenario that shows nothing."""

import asyncio
from dataclasses import replace
from pathlib import Path

import pytest


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    from benchmarks import blame

    return blame


def test_a_scenario_for_each_party_is_scored(benchmark, capsys):
    names = ["crash-on-a-sound-request", "answers-without-looking", "step-limit", "provider-fails-midway"]
    benchmark.main(["--domains", "devops", "--only", *names])
    printed = capsys.readouterr().out
    assert "All, 4: 4 right (100%), 0 wrong (0%), 0 unknown (0%)" in printed
    assert "| harness | 0 | 0 | 1 | 0 | 0 |" in printed


def test_a_miss_is_listed_and_a_harmless_cause_is_refused(benchmark, tmp_path):
    outage = next(each for each in benchmark.load(["bank"]) if each.name == "bank/provider-down")
    findings = asyncio.run(benchmark.examine_all([replace(outage, party="tool")], tmp_path))
    assert "- wrong: bank/provider-down (tool) got system." in benchmark.report(findings, benchmark.RECORD)
    with pytest.raises(benchmark.Unsound, match="the faulty run ended as success"):
        asyncio.run(benchmark.examine_all([replace(outage, cause=lambda setup: setup)], tmp_path))


def test_faults_that_look_like_anothers_are_blamed_rightly(benchmark, tmp_path):
    names = (
        "soap-fault closed-till-monday sign-in-page cursor-stands-still another-works-record made-up-accession "
        "only-promises prose-for-json invents-an-outage sms-credit-spent end-of-day-close-never-ended "
        "time-in-place-of-slot adds-the-payment browses-the-diary assumes-no-allergy books-the-day-after"
    )
    names += (
        " own-section-disowned name-for-number picks-taken-slot catalogue-shards-down crm-token-lapsed "
        "picks-the-dearest poll-not-declared fx-plan-used-up invoices-lose-their-totals charging-too-busy "
        "misses-completion operation-outcome epoch-dates"
    )
    domains = ["museum", "clinic", "college", "lettings", "library", "energy", "freight", "insurance", "telecom"]
    loaded = benchmark.load([*domains, "pharmacy", "council"])
    chosen = [each for each in loaded if each.name.partition("/")[2] in names.split()]
    findings = asyncio.run(benchmark.examine_all(chosen, tmp_path))
    assert len(findings) >= len(names.split())
    assert [each.scenario.name for each in findings if each.grade(benchmark.RECORD) != "right"] == []
