"""Images and PDFs, in tasks and in results."""

import base64
import io
import json
import random
from pathlib import Path

import pytest
from PIL import Image
from pydantic import BaseModel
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


class Scan(BaseModel):
    pages: bytes


async def test_a_refused_file_costs_neither_the_task_nor_later_runs_theirs(serve_any, agent_on):
    scan = tool(lambda: Scan(pages=document()), name="scan", description="Scan.")
    provider = serve_any(call("scan"), refusal(400, "The PDF is too large."), "One.", call("scan"), "Two.")
    agent = agent_on(provider, tools=[scan])
    assert [(await agent.run("Look.", files=picture())).output for _ in "12"] == ["One.", "Two."]
    sent = [json.dumps(each.body) for each in provider.requests]
    assert [encoded(document()) in each for each in sent] == [False, True, False, False, True]
    assert all(encoded(picture()) in each for each in sent)


async def test_a_conversation_goes_on_after_a_refused_file(serve_any, agent_on):
    provider = serve_any(lambda request: refusal(400, "No PDFs.") if "7.pdf" in json.dumps(request.body) else "Hello.")
    agent = agent_on(provider)
    assert (await agent.run("Read.", files=File(document(), "7"), conversation="c")).outcome == "failure"
    assert (await agent.run("Then just talk.", conversation="c")).output == "Hello."


@pytest.mark.parametrize(
    "fault", [refusal(500, "See the documentation."), refusal(500, "llama-vision crashed."), refusal(503, "No file.")]
)
async def test_an_outage_is_no_refusal_of_a_file(serve_any, agent_on, fault):
    agent = agent_on(serve_any(fault, "Done."), {"name": "llama-vision"})
    assert (await agent.run("Look.", files=picture())).output == "Done."


async def test_a_results_file_reaches_a_server_that_takes_no_user_after_a_result(serve_any, agent_on):
    def strict(request):
        if "tool user" in " ".join(each["role"] for each in request["messages"]):
            return refusal(400, "Unexpected role 'user' after role 'tool'")
        return "Seen." if "image_url" in json.dumps(request.body) else call("photo", {"seed": 1})

    assert (await agent_on(serve_any(strict), tools=[photo]).run("Look.")).output == "Seen."


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("PNG", {}),
        ("GIF", {}),
        ("JPEG", {}),
        ("JPEG", {"progressive": True}),
        ("WEBP", {}),
        ("WEBP", {"lossless": True}),
    ],
)
def test_an_images_type_and_size_are_read_from_its_header(kind, options):
    Image.new("RGB", (300, 500)).save(saved := io.BytesIO(), kind, **options)
    found = File(saved.getvalue()).attachment
    assert (found.media_type, found.tokens) == (f"image/{kind.lower()}", 200)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (["missing.png"], "missing.png cannot be read"),
        ([b"plain text"], "is no PNG"),
        ([picture(kind="BMP")], "is no PNG"),
        ([picture(kind="JPEG")[:30]], "damaged image"),
        ([b"GIF89a" + b"\xff" * 20], "too many pixels"),
        ([b"%PDF-1.7 and no more"], "damaged"),
        ([b"\x89PNG" + bytes(20_000_000)], "larger than 20 MB"),
        ([picture()] * 101, "at most 100 files"),
        ([7], "as a path or as bytes"),
    ],
    ids=range(9),
)
async def test_a_bad_file_is_refused_before_anything_is_spent(serve, agent_on, files, words):
    with pytest.raises(UsageError, match=words):
        await agent_on(serve("Done.")).run("Look.", files=files)
