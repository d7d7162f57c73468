import json
from pathlib import Path

import pytest

from harness import Agent, UsageError
from harness.agent import router_of
from harness.control.suite_graders import graders_of
from harness.evals.columns import Columns
from harness.evals.suite import read_suite
from harness.runtime.runner import run_job
from harness.testing import ScriptedModel, call


def read(content, name="suite.csv", **flags):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_suite(Path(name), Columns(**flags)).cases


@pytest.mark.parametrize(
    "content",
    [
        'id,task,equals\n1,"Add 1, 2",3\n2,"Say\nnaïve",007\n',
        '\ufeffID, Task ,Equals\r\n1, "Add 1, 2",3\r\n\r\n,,\r\n2,"Say\r\nnaïve",007',
        'sep=;\nid;task;equals;;\n1;Add 1, 2;3;;\n2;"Say\nnaïve";007;;\n',
        'My tasks, for May\t\t\n\nid\ttask\tequals\tnotes\n1\tAdd 1, 2\t3\n2\t"Say\nnaïve"\t007\thard\n',
        '{"id": 1, "task": "Add 1, 2", "equals": 3}\r\n\r\n{"Id": "2", "TASK": "Say\\nnaïve", "equals": "007"}',
    ],
)
def test_files_as_people_save_them_read_alike(content):
    found = [(each.id, each.task, each.row["equals"]) for each in read(content)]
    assert found == [("1", "Add 1, 2", "3"), ("2", "Say\nnaïve", "007")]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('id,task\na,"One\nmore"\nb,Two\na,Three', "line 5: the id 'a' is a duplicate of that on line 2"),
        ("id,task\na,One\nb,", "line 3: the task is missing. 'task' is empty here"),
        ("question,answer\n,4", "line 2: the task is missing. 'question' is empty here"),
        ("id,task\na,Add 1, 2", "line 2: a cell has no heading"),
        ('id,task\na,"One\nb,Two\n', "line 2: a quote is not closed"),
        ("id,task,regex\na,One,(", "line 2: the regex is not valid"),
        ("task,expected_tools\nOne,lookup", "Use --calls-column"),
        ("task,rubric\nOne,Is kind", "Use --judge-column"),
        ("id,task,solution\na,One,1", "line 2: 'solution' would grade nothing"),
        ("id,task,check\na,One,nowhere:check", "line 2: nowhere cannot be loaded"),
        ("n;body\na;One", "The columns are 'n' and 'body': name the task's with --task-column"),
        ("instruction,input\nAdd,1 2", "'instruction' and 'input' could each be the task"),
        ("Question,Best Answer,Correct Answers\nA,B,C", "'best_answer' and 'correct_answers' could each be the"),
        ("question,answer,sandbox\nA,B,docker", "asks for a sandbox"),
        ('{"input": "Which?", "choices": ["x", "y"], "target": "A"}', "asks for multiple choice"),
        ("question,A,B,C,D,answer\nWhich?,1,2,3,4,A", "asks for multiple choice"),
        ("city,tone,__expected\nOslo,dry,icontains:rain", "'city' and 'tone', need a prompt template"),
        ("question,__expected\nWhy?,javascript:output.length", "assertion 'javascript' is not supported"),
        ('{"task": "A", "calls": [{"tool": "x", "params": {}}]}', "a call has no key 'params'"),
        ("task,deps\nA,{user: 1}", "deps is not valid JSON"),
        ('{"task": [{"role": "user", "content": "A"}, {"role": "assistant", "content": "B"}]}', "must be the user's"),
        ('{"task": "A", "x": ' + "[" * 60 + "]" * 60 + "}", "nested more than 50 deep"),
        ('[\n{"task": "A"},\n{"task" "B"}]', "line 3: not valid JSON"),
        ("id,task\n", "has no tasks"),
        ('{"id": 1, "task": "One"}\n\n{"id": 2,', "line 3: not valid JSON"),
        ('{"id": 1, "task": ["One"]}', "line 1: task must be text"),
        ("id,task\na,naïve".encode("cp1252"), "save it as UTF-8"),
        ("id,task\na,One".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_suite_is_refused_with_its_line(content, complaint):
    with pytest.raises(UsageError, match=complaint):
        read(content)


async def passes(case, *replies, **parts):
    agent = Agent(ScriptedModel(*replies), **parts)
    result = await run_job(router_of(agent).first, case.job())
    assert result.reason in ("answered", "check_failed"), result.cause
    return result.outcome == "success"


async def test_each_kind_of_grade():
    Path("suite_checks.py").write_text("def long(answer, row): return len(answer) >= int(row['least'])")
    rows = "id,task,equals,contains,regex,check,least\na,T,1.5\nb,T,,1.5\nc,T,,,^1.5\nd,T,,,,suite_checks.py:long,4"
    found = [[await passes(each, answer) for answer in (" 1.5\n", "is 1.5", "105")] for each in read(rows)]
    assert found == [[True, False, False], [True, True, False], [True, False, True], [True, True, False]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.csv", "metadata,Problem,Answer\n{},Sure?,no"),
        ("s.csv", "```csv\nquestion,answer\nSure?,no\n```"),
        ("s.csv", ",query,expectedOutput\n0,Sure?,no"),
        ("s.jsonl", '{"id": 1, "task": "Sure?", "ideal": ["nope", "no"]}'),
        ("s.jsonl", '{"question": "Sure?", "answer": "It is not yes.\\n#### no"}'),
        ("s.json", '[\n {"input": "Sure?",\n  "target": "no"}\n]'),
        ("s.json", '{\n "tests": [{"input": "Sure?", "target": false}]}'),
        ("s.yaml", "- prompt: Sure?\n  expected: no"),
        ("s.yml", "base: &base {answer: no}\ntasks:\n- {<<: *base, task: 'Sure?'}"),
    ],
)
async def test_columns_are_known_by_the_names_that_people_give_them(name, content):
    (case,) = read(content, name)
    assert (case.task, await passes(case, "No."), await passes(case, "Yes.")) == ("Sure?", True, False)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("- task: A\n  answer: 1\n  task: B", "line 3: the key task is there twice"),
        ("- task: A: B", "line 1: not valid YAML"),
        ("&a [*a]", "nested too deeply"),
        (f"- &a {'x' * 10_000}\n- &b [{'*a,' * 30}]\n- [{'*b,' * 30}]", "once its aliases are spelt out"),
        ("prompts: ['Translate {{input}}']\ntests:\n- vars: {input: A}", "need a prompt template"),
    ],
    ids=range(5),
)
def test_bad_yaml_is_refused(content, complaint):
    with pytest.raises(UsageError, match=complaint):
        read(content, "s.yaml")


async def test_promptfoos_assertions_grade():
    config = """
    prompts: ['{{ q }}']
    defaultTest: {assert: [{type: not-icontains, value: sorry}]}
    tests:
    - vars: {q: Which}
      assert: [{type: icontains-any, value: [oslo, a.b]}, {type: contains-all, value: [1, 2]}]
    """
    (case,) = read(config, "s.yaml")
    replies = ("OSLO 2 1", "axb 1 2", "Oslo 1", "Oslo 1 2\nSorry")
    assert [await passes(case, each) for each in replies] == [True, False, False, False]
    (case,) = read("body,tone,__expected\nHi,dry,note: x", task="Body")
    assert [await passes(case, each) for each in ("note: x", "x")] == [True, False]


async def test_beside_a_literal_grade_another_column_grades_only_if_a_flag_asks():
    rows = "id,task,contains,answer\na,T,is,4"
    assert await passes(read(rows)[0], "It is 5")
    assert "'answer' graded nothing" in read_suite(Path("suite.csv")).notes[1]
    (case,) = read(rows, answer="answer")
    assert [await passes(case, each) for each in ("It is 4", "It is 5", "4")] == [True, False, False]


def test_a_row_that_the_release_recorded_is_graded_as_it_was():
    assert [each.name for each in graders_of({"task": "T", "contains": "a", "answer": "4", "calls": "3"})] == [
        "contains"
    ]
    assert not graders_of({"task": "T", "ideal": "4", "judge": "Ann"})


def test_flags_choose_columns_and_the_notes_say_which():
    Path("s.csv").write_text("Key,Text,Best Answer,Correct Answers,Files\nk,Why?,a,a; b,x")
    (case,), notes = read_suite(Path("s.csv"), Columns("Text", "Correct Answers", id="key", ignored=("files",)))
    assert (case.id, case.row["Read as"]["grades"]) == ("k", [["answer", ["a", "b"]]])
    assert notes == [
        "Columns used: text as the task, key as the id, correct_answers as the answer. "
        "Not used: 'best_answer' and 'files'."
    ]
    with pytest.raises(UsageError, match="has no column 'anser'"):
        read("id,task,equals\n1,A,B", answer="anser")


def test_ids_stay_when_rows_are_added_moved_or_corrected():
    before = {each.task: each.id for each in read("task,answer\nA,1\nB,2")}
    after = read("task,answer,note\nC,3\nB,20,fixed\nC,3\nA,1\nC,4")
    assert {each.task: each.id for each in after if each.task != "C"} == before
    assert len({each.id for each in after}) == 5
    assert read("task\nA é")[0].id == read("task\nA\xa0e\u0301")[0].id


@pytest.mark.parametrize("reference", ["marks.py:exact", "marks_module:exact"])
async def test_a_check_beside_the_suite_sees_text_in_the_row_and_numbers_in_the_run(reference, monkeypatch):
    Path("far").mkdir()
    Path("far", reference.partition(":")[0]).with_suffix(".py").write_text(
        "def exact(answer, row, run):\n"
        "    return (row['n'], row['all'], run.row['n'], run.row['all'], run.row['code'], run.deps, len(row))"
        " == ('1.50', ['2'], 1.5, [2], '7', {'plan': 3}, 7)"
    )
    row = f'{{"task": "T", "check": "{reference}", "n": 1.50, "all": [2], "code": "7", "deps": {{"plan": 3}}}}'
    (case,) = read(row, "far/s.jsonl")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    Path("marks.py").write_text("def exact(answer): return False")
    assert await passes(case, "x")


@pytest.mark.parametrize(
    ("calls", "is_met"),
    [
        ("lookup, !refund", True),
        ("refund", False),
        ("!lookup", False),
        ([], False),
        ([{"tool": "lookup", "arguments": {"order": "7"}}], True),
        ([{"name": "lookup", "args": {"order": 8}}], False),
        ([{"tool": "!lookup", "arguments": {"order": 8}}], True),
        ([{"tool": "lookup", "arguments": {"order": "seven"}}], False),  # that call was refused
    ],
)
async def test_calls(calls, is_met):
    def lookup(order: int, brief: bool = False):
        """Find an order."""
        return "sent"

    def refund():
        """Pay back."""

    (case,) = read(json.dumps({"task": "T", "calls": calls}))
    replies = call("lookup", order="seven"), call("lookup", order=7, brief=True), "Sent."
    assert await passes(case, *replies, tools=[lookup, refund]) is is_met


async def test_calls_are_compared_as_the_tool_took_them():
    def refund(order: int, amount: float, force: bool, code: str, fee: int = 2):
        """Pay back."""
        return "done"

    async def meets(calls, *replies):
        return await passes(read(json.dumps({"task": "T", "calls": calls}))[0], *replies, "Done.", tools=[refund])

    sent = call("refund", order="7.0", amount="10.50", force="True", code="007")
    for taken in ({"order": 7}, {"amount": 10.5}, {"force": True}, {"fee": 2}):
        assert await meets([{"tool": "refund", "arguments": taken}], sent)
        assert not await meets([{"tool": "!refund", "arguments": taken}], sent)
    assert not await meets([{"tool": "refund", "arguments": {"code": 7}}], sent)
    with pytest.raises(AssertionError, match="could not grade the answer: The agent has no tool 'refnud'"):
        await meets("!refnud", sent)
    assert [await meets("none"), await meets("none", sent)] == [True, False]


def test_a_list_of_messages_ends_with_the_task():
    system, user = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Once upon a "}
    cases = read("\n".join(json.dumps({"input": each, "ideal": "time"}) for each in ([system, user], [system])))
    assert [(each.task, each.job().instructions) for each in cases] == [
        ("Once upon a ", "Be brief."),
        ("Be brief.", None),
    ]
