import json
import shlex
from pathlib import Path
from urllib.parse import urlencode

import pytest
from browsing import HOSTILE, MARKUP, SPELLED, follow, overflows, serious_findings
from viewed import JAEGER, change

from harness import Agent, Variant, score
from harness.testing import ScriptedModel
from harness.web import canary
from support.cli import harness, on
from support.otlp import Receiver, dead_endpoint, exporting_to
from support.telemetry import the_journal

LONG = "a" * 95
CURT = "c" * 95
TASK = f"Say yes. {'Please. ' * 40}{HOSTILE}"


@pytest.fixture
def compare(serve):
    """Six tasks that the curt variant loses, and one that it does not."""
    provider = serve(lambda request: f"{'No' if 'Be curt' in json.dumps(request['messages']) else 'Yes'}. {HOSTILE}")
    rows = [{"id": f"{number} {MARKUP}", "task": f"{number} {TASK}", "regex": "Yes"} for number in range(6)]
    rows.append({"id": "any", "task": "Say anything.", "regex": "."})
    Path("<b>suite.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path("curt.toml").write_text(f'name = "{CURT}"\ninstructions = "Be curt."')

    def compare(*flags, variants=("default", "curt.toml"), **options):
        chosen = [word for each in variants for word in ("--variant", each)]
        common = "<b>suite.jsonl", *on(provider), "--name", LONG, "--repeats", 2, "--json", "--html", "r.html"
        return harness("compare", *common, *chosen, *flags, **options).json

    return compare


def is_readable(page):
    """Light and wide, then dark on a phone. Colours do not depend on the database, so axe has no need of both."""
    for scheme, width in (("light", 1280), ("dark", 360)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        assert not overflows(page)
        assert the_journal().database.dialect != "sqlite" or serious_findings(page) == []
    return page.locator("main img, main script").count() == 0


def runs_listed(page):
    return {each.get_attribute("href").split("/")[2] for each in page.locator("main a[href^='/runs/']").all()}


def ids(**columns):
    return {run.run_id for run in the_journal().runs() if all(getattr(run, k) == v for k, v in columns.items())}


def test_a_past_comparison_leads_to_every_repeat_of_a_flipped_task_until_it_is_forgotten(page, compare):
    report = compare("--fail-if-worse")
    page.goto("/comparisons")
    assert f"worse {CURT} against default: -85.7 points" in page.inner_text("main")
    assert f"The gate failed {report['gate'][0]['words']}" in page.inner_text("main")
    assert is_readable(page)

    follow(page, "<b>suite.jsonl")
    address = page.url
    assert all(each["words"] in page.inner_text("main") for each in report["comparisons"] + report["gate"])
    assert is_readable(page)
    follow(page, "12 failed, blame: model")
    assert "/runs?" in page.url
    assert runs_listed(page) == ids(variant=CURT, outcome="failure")

    page.goto(address)
    follow(page, "0 Say yes.")
    task, flip = page.url, report["flipped"][0]
    assert page.inner_text("pre.notice") == f"0 {TASK}".replace(HOSTILE, SPELLED)
    assert page.locator(".reading pre").all_inner_texts() == [f"Yes. {SPELLED}", f"No. {SPELLED}"] * 2
    assert "Jaeger" not in page.inner_text("main")
    assert is_readable(page)
    old, new = ([each["run_id"] for each in flip[side]["repeats"]] for side in ("under_baseline", "under_variant"))
    page.get_by_role("link", name="Side by side").nth(1).click()
    page.wait_for_url(f"**/compare?run={old[1]}&run={new[1]}")

    for run_id in old + new:
        assert harness("forget", run_id).status == 0
    page.goto(task)
    assert "no longer in the journal" in page.inner_text("main")
    assert "onerror" not in page.content()
    kept = b"".join(bytes(value) for (value,) in the_journal().database.query("SELECT value FROM meta"))
    assert not any(words in kept for words in (b"onerror", b"Say yes", b"Yes"))


def test_numbers_lead_to_a_comparisons_own_runs_when_others_lie_between_them(page, compare):
    compare()
    own = ids(variant=CURT, outcome="failure")
    Path("<b>suite.jsonl").write_text(Path("<b>suite.jsonl").read_text().replace("3 Say", "3 Do say"))
    compare()
    compare()
    page.goto("/comparisons")
    assert page.get_by_role("link", name="suite.jsonl").count() == 2

    follow(page, "suite.jsonl")
    follow(page, "12 failed, blame: model")
    assert (len(runs_listed(page)), len(runs_listed(page) - own)) == (12, 2)
    assert is_readable(page)
    change("DELETE FROM runs")
    page.reload()
    assert page.inner_text("main").count("is not in this journal") == 12
    for wrong in ("/comparisons/nothing", page.url.partition("/runs")[0] + "/tasks/7"):
        assert page.request.get(wrong).status == 404


@pytest.mark.parametrize("each_database", ["sqlite"], indirect=True)
def test_the_file_stands_alone_and_links_to_jaeger_only_for_traces_that_arrived(browser, page, compare):
    viewer = {"HARNESS_VIEWER_URL": "http://127.0.0.1:9"}
    with Receiver() as collector:
        compare(variants=["default"], env=exporting_to(collector.url))
    with dead_endpoint() as url:
        report = compare(env=exporting_to(url) | {"OTEL_EXPORTER_OTLP_TIMEOUT": 0.2} | viewer)
    flip = report["flipped"][0]
    old, new = (flip[side]["repeats"] for side in ("under_baseline", "under_variant"))

    with browser.new_context() as context:
        file = context.new_page()
        file.goto(Path("r.html").resolve().as_uri())
        assert "86%" in file.locator("section", has_text="as a share of runs").inner_text()
        file.locator("summary").first.click()
        opened = file.locator("details[open]")
        words = [f"0 {TASK}", *[f"Yes. {HOSTILE}", f"No. {HOSTILE}"] * 2]
        assert opened.locator("pre").all_inner_texts() == [each.replace(HOSTILE, SPELLED) for each in words]
        assert flip["under_variant"]["cause"][:20] in opened.inner_text()
        assert addresses(opened, "Side by side") == [
            f"http://127.0.0.1:9/compare?run={a['run_id']}&run={b['run_id']}" for a, b in zip(old, new, strict=True)
        ]
        assert [each[-32:] for each in addresses(opened, "Jaeger")] == [each["trace_id"] for each in old]
        assert is_readable(file)

    page.goto("/comparisons")
    follow(page, "suite.jsonl")
    follow(page, "0 Say yes.")
    assert addresses(page, "Jaeger") == [JAEGER + each["trace_id"] for each in old]


def addresses(within, name):
    return [each.get_attribute("href") for each in within.get_by_role("link", name=name).all()]


@pytest.mark.parametrize("each_database", ["sqlite"], indirect=True)
def test_a_saved_report_that_names_one_run_of_a_task_is_still_a_baseline(page, compare):
    saved = compare(variants=["default"])
    for each in saved["tasks"]:
        del each["repeats"]
    Path("saved.json").write_text(json.dumps(saved))
    compare("--baseline", "saved.json", variants=["curt.toml"])

    page.goto("/comparisons")
    follow(page, "suite.jsonl")
    follow(page, "0 Say yes.")
    assert page.locator(".reading pre").all_inner_texts() == [f"Yes. {SPELLED}", *[f"No. {SPELLED}"] * 2]
    assert "names no run of the baseline" in page.inner_text("main")


def test_a_canary_has_the_verdict_of_the_command(page, monkeypatch):
    curt = Variant(name=CURT, instructions="Be curt.")
    model = ScriptedModel(lambda prompt: "No." if "Be curt" in prompt.messages[0].text else HOSTILE)
    shop = Agent(model, name=LONG, variant={"default": 1, curt: 1}, rollback=True)
    other = Agent(model, name="other", variant={"default": 3, "classic": 1})
    for number in range(40):
        result = shop.run_sync(HOSTILE, run_id=f"order-{number}")
        score(result.run_id, result.output != "No.", name="thumbs")
        if number < 12:
            other.run_sync("Hello.", run_id=f"other-{number}")

    def agrees_with_its_command():
        section = page.locator(".canary").first
        (found,) = harness(*shlex.split(section.locator("code").inner_text())[1:], "--json").json["comparisons"]
        assert found["words"] in section.inner_text()
        assert section.locator(".narrowing circle").count() == len(found["history"]) > 1
        return found["verdict"]

    page.goto("/comparisons")
    shown = page.inner_text("main")
    assert all(words in shown for words in ("75% default, 25% classic.", "100% default.", f"{CURT} was withdrawn"))
    assert agrees_with_its_command() == "inconclusive"
    assert is_readable(page)
    follow(page, "the score thumbs")
    assert (agrees_with_its_command(), page.locator(".canary").count()) == ("worse", 1)
    follow(page, f"The runs of {CURT}")
    assert runs_listed(page) == ids(variant=CURT)

    monkeypatch.setattr(canary, "MOST_RUNS_FOR_ALL", 20)
    page.goto("/comparisons")
    assert page.locator(".narrowing").count() == 1
    follow(page, "Work out the verdict")
    follow(page, f"{len(ids(agent=LONG, variant='default'))} succeeded")
    assert runs_listed(page) == ids(agent=LONG, variant="default")

    for name in ("agent", "score"):
        page.goto("/comparisons?" + urlencode({"agent": LONG, name: HOSTILE}))
        assert page.locator(".notice").count()
        assert page.locator("main img, main script").count() == 0
    assert page.request.get("/comparisons?since=soon").status == 400
