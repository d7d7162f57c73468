"""Images and PDFs, in tasks and in results."""

import base64
import io
import json
import random
from pathlib import Path

import pytest
from PIL import Image
from pypdf import PdfWriter

from harness import File, UsageError, tool
from support.cli import harness, on
from support.provider import call, refusal
from support.replays import divergence
from support.telemetry import the_journal
from support.watched import watch
from support.wires import APIS


def picture(seed=0, size=40, kind="PNG"):
    saved = io.BytesIO()
    Image.frombytes("L", (size, size), random.Random(seed).randbytes(size * size)).save(saved, kind)
    return saved.getvalue()


def document(pages=1):
    writer, saved = PdfWriter(), io.BytesIO()
    for _ in range(pages):
        writer.add_blank_page(100, 100)
    writer.write(saved)
    return saved.getvalue()


def encoded(data):
    return base64.b64encode(data).decode()


@tool(idempotent=True)
def photo(seed: int) -> bytes:
    """Take a photo."""
    return picture(seed, 600)


@pytest.mark.parametrize("api", APIS)
async def test_files_reach_the_model_and_are_stored_once(serve_any, agent_on, observed, api):
    Path("receipt.png").write_bytes(picture())
    scan = tool(
        lambda: {"front": File("receipt.png"), "all": File(document(), "all.pdf")}, name="scan", description="Scan."
    )
    provider = serve_any([call("scan"), call("photo", {"seed": 1})], "A receipt.")
    result = await agent_on(provider, {"api": api}, tools=[scan, photo]).run(
        "What is it?", files=["receipt.png", picture(2, kind="JPEG")]
    )

    first, last = (json.dumps(each.body) for each in provider.requests)
    assert encoded(picture()) in first and "image/jpeg" in first
    assert [last.count(encoded(each)) for each in (picture(), document(), picture(1, 600))] == [2, 1, 1]
    assert provider.requests[-1].results[0] == '{"front": "[file receipt.png]", "all": "[file all.pdf]"}'
    assert repr(the_journal().events(result.run_id)).count(encoded(picture())) == 1
    assert observed.total("harness_files_total") == len(observed.spans("attach")) == 5
    assert "receipt" not in repr([dict(each.attributes) for each in observed.spans()])
    assert await divergence(result.run_id) is None


def test_a_file_is_forked_exported_and_forgotten_with_its_run(serve_any, home):
    data = picture() + b"\0" * (-len(picture()) % 3) + base64.b64decode("+AIza" + "k" * 39)  # the shape of a key
    Path("receipt.png").write_bytes(data)
    provider = serve_any("A receipt.")
    assert harness("run", "What is it?", "--file", "receipt.png", "--run-id", "r1", *on(provider)).status == 0
    assert harness("fork", "r1", "--step", "1").status == 0
    assert [encoded(data) in json.dumps(each.body) for each in provider.requests] == [True, True]
    assert harness("export", "r1", "-o", "run.json").status == 0
    assert harness("forget", "r1").status == 0
    assert not any(encoded(data)[:200].encode() in each.read_bytes() for each in home.rglob("*") if each.is_file())
    elsewhere = {"HARNESS_JOURNAL": "other.db"}
    assert harness("import", "run.json", env=elsewhere).status == 0
    assert encoded(data) in harness("show", "r1", "--step", "1", "--json", env=elsewhere).out


async def test_old_files_go_first_and_the_tasks_stay(serve_any, agent_on):
    provider = serve_any(*(call("photo", {"seed": each}) for each in range(1, 6)), "Done.")
    events = []
    await agent_on(provider, {"context_window": 2500}, tools=[photo]).run(
        "Look.", files=picture(), on_event=events.append
    )
    assert {each.trigger for each in events if each.KIND.startswith("context.")} == {"old_files"}
    last = json.dumps(provider.requests[-1].body)
    assert [encoded(each) in last for each in (picture(), picture(1, 600), picture(5, 600))] == [True, False, True]


async def test_a_pdf_that_cannot_fit_is_never_sent(serve, agent_on):
    provider = serve("Done.")
    result = await agent_on(provider, {"context_window": 8000}).run("Read.", files=[document(9)])
    assert (result.reason, provider.requests) == ("context_exhausted", [])


async def test_a_model_without_sight_fails_a_tasks_file_clearly_and_is_told_of_a_results(serve_any, agent_on):
    def blind(request):
        if "image_url" in json.dumps(request.body):
            return refusal(400, "This model does not support image input.")
        return "I cannot see it." if request.results else call("photo", {"seed": 1})

    provider = serve_any(blind)
    agent = agent_on(provider, tools=[photo])
    assert "does not take the images or PDFs" in (await agent.run("Look.", files=[picture()])).cause
    run = await watch(agent)
    assert (run.result.output, run.statuses("chat")) == ("I cannot see it.", ["ok", "dialect", "ok"])
    assert "Not every file could be shown" in provider.requests[-1].results[0]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (["missing.png"], "missing.png cannot be read"),
        ([b"plain text"], "is no PNG"),
        ([b"%PDF-1.7 and no more"], "damaged"),
        ([b"\x89PNG" + bytes(20_000_000)], "larger than 20 MB"),
        ([picture()] * 101, "at most 100 files"),
        ([7], "as a path or as bytes"),
    ],
    ids=range(6),
)
async def test_a_bad_file_is_refused_before_anything_is_spent(serve, agent_on, files, words):
    with pytest.raises(UsageError, match=words):
        await agent_on(serve("Done.")).run("Look.", files=files)
