"""Reading runs back, and whose turns they are."""

import json
from pathlib import Path

import pytest

from harness import Agent, UsageError, find_runs, score
from harness.testing import ScriptedModel, call
from support.cli import harness
from support.telemetry import lookup, the_journal


def echo():
    return Agent(ScriptedModel(lambda prompt: f"About {prompt.task}"), name="support")


async def test_runs_are_found_by_their_words_and_read_whole(each_database):
    agent = Agent(ScriptedModel(call("lookup", key="Zürich"), "The teapot is there."), name="support", tools=[lookup])
    task = "Where is my 茶壶? " + "Please. " * 200
    result = await agent.run(task, user="ada", conversation="c", tags={"team": "blue"})
    score(result.run_id, False, name="thumbs")
    await echo().run("Something else.")

    for text in ("TEAPOT", "zürich", "zu\u0308rich", "茶壶", "where teapot", "teapot's"[:6]):
        assert [each.run_id for each in find_runs(agent="support", since="1h", text=text)] == [result.run_id]
    assert [*find_runs(text="teapot else"), *find_runs(text='tea" OR *'), *find_runs(user="bo")] == []
    (run,) = find_runs(tags={"team": "blue"}, outcome="Success")
    assert (run.task, run.output, run.user, run.scores) == (task, result.output, "ada", {"thumbs": False})
    assert ([each.result for each in run.steps[0].calls], run.messages) == (["value of Zürich"], result.messages)
    (listed,) = harness("runs", "--text", "teapot", "--conversation", "c", "--json").json
    assert (listed["output"], listed["conversation"], listed["scores"]) == (result.output, "c", {"thumbs": False})


async def test_later_runs_join_the_index_and_forgotten_ones_leave_it(each_database, home):
    first = await echo().run("xylophone")
    assert len(list(find_runs(text="xylophone"))) == 1
    second = await echo().run("xylophone marimba")
    assert [each.run_id for each in find_runs(text="xylophone")] == [second.run_id, first.run_id]
    assert harness("forget", second.run_id).status == 0
    assert the_journal().database.query("SELECT run_id FROM words") == [(first.run_id,)]
    assert not any(b"marimba" in each.read_bytes() for each in home.rglob("*") if each.is_file())
    assert next((each.task, each.steps) for each in find_runs()) == ("", [])


async def test_every_run_comes_once_across_pages():
    agent = echo()
    ids = [(await agent.run("Hi.")).run_id for _ in range(205)]
    assert [each.run_id for each in find_runs(text="hi")] == ids[::-1]


@pytest.mark.parametrize(
    ("filters", "words"), [({"outcome": "sucess"}, "success"), ({"since": "soon"}, "an age"), ({"text": "?"}, "words")]
)
def test_a_wrong_filter_is_named_at_once(filters, words):
    with pytest.raises(UsageError, match=words):
        find_runs(**filters)


async def test_a_results_messages_are_the_next_runs_history():
    model = ScriptedModel(call("lookup", key="a"), "Wrong.", "Right.", lambda prompt: str(len(prompt.messages)))
    agent = Agent(model, tools=[lookup], instructions="Be brief.", checks=[lambda answer: answer != "Wrong."])
    first = await agent.run("Go.")
    assert [each["content"] for each in first.messages] == ["Go.", "", "value of a", "Right."]
    assert "messages" not in first.as_dict() and (await agent.run("More.", history=first.messages)).output == "6"


async def test_a_case_from_a_later_turn_keeps_what_came_before():
    await echo().run("I am Ada.", conversation="c")
    await echo().replace(checks=[lambda answer: False]).run("Who am I?", conversation="c")
    assert harness("cases", "-o", "suite.jsonl").status == 0
    task = json.loads(Path("suite.jsonl").read_text())["task"]
    assert [each["content"] for each in task] == ["I am Ada.", "About I am Ada.", "Who am I?"]


async def test_a_shared_conversation_warns_once(caplog):
    for user in ("alice", "alice", "bob", "bob", "cy"):
        await echo().run("Hi.", user=user, conversation="c")
    assert caplog.text.count("A second user joined") == 1


@pytest.mark.parametrize(
    ("first", "second"),
    [({"private": True}, {"user": "bob"}), ({"private": True}, {}), ({}, {"user": "bob", "private": True})],
)
async def test_a_private_conversation_takes_no_other_user(first, second):
    await echo().run("My secret.", user="alice", conversation="c", **first)
    with pytest.raises(UsageError, match="private"):
        await echo().run("Tell me.", conversation="c", **second)
    assert len((await echo().run("Again.", user="alice", conversation="c")).messages) == 4


async def test_a_run_that_an_earlier_release_forgot_is_not_found_by_its_words():
    await echo().run("xylophone")
    assert len(list(find_runs(text="xylophone"))) == 1
    with the_journal().database.transaction() as transaction:
        transaction.execute("UPDATE runs SET forgotten = 1")
    assert list(find_runs(text="xylophone")) == []


async def test_a_search_keeps_numbers_and_unspaced_words_whole_and_reads_through_json(each_database):
    cases = {  # a search: a text that has it, and one that only has its parts
        "12.50": ("It costs $12.50.", "50 for 12"),
        "2024-03-05": ("on 2024-03-05", "on 2024-05-03"),
        "bob@example.com": ("bob@example.com", "bob@other.com, ann@example.com"),
        "東京": ("東京の天気", "京都の東"),
        "किताब": ("मेरी किताब", "कुत्ता बात"),
        "ข้าว": ("ฉันชอบกินข้าวผัด", "ขาว น้ำ"),
        "서울": ("서울에서", "울산 서점"),
        "istanbul カタカナ": ("İstanbul ｶﾀｶﾅ", "İstanbul ナカタ"),
        "kumquat café": (json.dumps("one\nkumquat, one café"), "nkumquat caf"),
    }
    ids = {text: (await echo().run(text)).run_id for both in cases.values() for text in both}
    found = {query: [each.run_id for each in find_runs(text=query)] for query in cases}
    assert found == {query: [ids[text]] for query, (text, _) in cases.items()}
