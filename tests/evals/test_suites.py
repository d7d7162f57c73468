from pathlib import Path

import pytest

from harness import UsageError
from harness.evals.suite import read_suite


def read(content, name="suite.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_suite(Path(name))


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
        ("id,task\na,One\nb,", "line 3: the task is missing"),
        ("id,task\na,Add 1, 2", "line 2: a cell has no heading"),
        ('id,task\na,"One\nb,Two\n', "line 2: a quote is not closed"),
        ("id,task,equals,regex\na,One,1,1", "line 2: it has equals and regex"),
        ("id,task,regex\na,One,(", "line 2: the regex is not valid"),
        ("id,task,expected\na,One,1", "line 2: 'expected' would grade nothing"),
        ("id,task,check\na,One,nowhere:check", "line 2: nowhere cannot be loaded"),
        ("id,prompt\na,One", "no header with the columns id and task"),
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


def test_each_kind_of_grade():
    Path("suite_checks.py").write_text("def long(answer, row): return len(answer) >= int(row['least'])")
    rows = "id,task,equals,contains,regex,check,least\na,T,1.5\nb,T,,1.5\nc,T,,,^1.5\nd,T,,,,suite_checks.py:long,4"
    passes = [[each.grade(answer) is True for answer in (" 1.5\n", "is 1.5", "105")] for each in read(rows)]
    assert passes == [[True, False, False], [True, True, False], [True, False, True], [True, True, False]]
