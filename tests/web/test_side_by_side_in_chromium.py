from browsing import HOSTILE, SPELLED, follow, overflows, serious_findings
from viewed import run

from harness import Agent, Variant
from harness.agent import router_of
from harness.analysis.find import find_run
from harness.analysis.fork import Point, fork
from harness.runtime.sync import run_to_end
from harness.testing import Fault, ScriptedModel, call
from support.telemetry import lookup

LONG_NAME = "a" * 95


def forked(original, run_id, step, *script, edits=None, name="agent", instructions=""):
    """Messages are numbered from 1: the task, then each reply with its results."""
    model, variant = ScriptedModel(*script), Variant(retry_seconds=0.001)
    agent = Agent(model, tools=[lookup], variant=variant, name=name, instructions=instructions)
    run_to_end(fork(router_of(agent).first, Point.before_step(find_run(original), step), run_id, edits or {}))


def compared(page, one, other):
    page.goto(f"/compare?run={one}&run={other}")
    return page.inner_text("h1")


def lookups(keys):
    return [call("lookup", key=str(key)) for key in keys]


def test_a_fork_says_what_was_edited(page):
    run("original", call("lookup", key="a"), "Done.")
    forked("original", "result", 2, "Lost.", edits={3: f"lost {HOSTILE}"})
    forked("original", "task", 2, "Done.", edits={1: "Look again."})
    forked("original", "prompt", 2, "Done.", instructions="Be brief.")
    forked("result", "again", 2, "Lost.")

    assert compared(page, "original", "result") == "They part at step 1: the result was edited in run B."
    assert page.locator(".pair-edits pre").all_inner_texts() == ["value of a", f"lost {SPELLED}"]
    assert page.locator("#parting h3 b").all_inner_texts() == ["differs", "edited"]
    subjects = {
        "result": "result of lookup",
        "again": "result of lookup",
        "task": "task",
        "prompt": "instructions",
    }
    for run_id, subject in subjects.items():
        compared(page, run_id, "original")
        assert page.inner_text(".pair-edits summary").strip() == f"Run A was edited: the {subject}."
        assert "setups are the same" not in page.inner_text("main")
    compared(page, "result", "again")
    assert "edited" not in page.inner_text("main") and "setups are the same" in page.inner_text("main")


def test_among_many_calls_the_one_that_differs_is_shown_and_marked(page):
    for size in (6, 60):
        run(f"one-{size}", lookups(range(size)), "Done.")
        run(f"other-{size}", lookups([*range(size - 1), "x"]), "Done.")
        compared(page, f"one-{size}", f"other-{size}")

        assert page.locator("#parting h3").all_inner_texts()[::2] == [f"call {size} of {size} differs"] * 2
        assert page.locator("#parting mark").all_inner_texts() == [f'{size - 1}"}}', str(size - 1), 'x"}', "x"]
        assert page.inner_text("#parting").count(f"{size - 1} calls not shown, the same in both runs.") == 2

    run("fewer", lookups([0, *range(2, 60)]), "Done.")
    compared(page, "fewer", "one-60")
    assert page.locator("#parting h3").all_inner_texts() == ["call 2 of 60 differs", "result of lookup differs"]
    run("reversed", lookups(reversed(range(6))), "Done.")
    assert "the same calls in another order" in compared(page, "reversed", "one-6")
    compared(page, "one-6", "one-60")
    assert "56 calls not shown, with a difference in 50." in page.inner_text("#parting")


def test_a_failed_request_is_shown_and_long_names_fit_a_phone(page):
    outage = [Fault(503, f"overloaded {HOSTILE}")] * 5
    run(LONG_NAME, call("lookup", key="k" * 95), *outage, name=LONG_NAME, task=f"task {HOSTILE}")
    forked(LONG_NAME, "fork", 2, call("lookup", key="b"), "Done.", name="b" * 95, instructions=HOSTILE)

    assert compared(page, LONG_NAME, "fork") == "They part at step 2: the request of run A failed."
    failed = page.locator("#parting td").first.inner_text()
    assert all(words in failed for words in ("the request failed 5 times", "HTTP 503", "overloaded", "<script>"))
    assert "The run had ended." in page.locator(".pair-steps tr").last.inner_text()
    for scheme, width in [("light", 1280), ("dark", 360)]:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        assert (serious_findings(page), overflows(page)) == ([], False)
        assert min(each.bounding_box()["width"] for each in page.locator(".pairs :is(td, .cause)").all()) > 300
    follow(page, "The failed request")
    assert "503" in page.inner_text("main")
