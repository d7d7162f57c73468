"""The flags that say how a suite is read, for `compare` and `submit`."""

from typing import Annotated, Any

from typer import Option


def _column(does: str) -> Any:
    return Option(metavar="NAME", help=does, rich_help_panel="Suite")


TaskColumn = Annotated[str | None, _column("The column with the task.")]
AnswerColumn = Annotated[str | None, _column("The column with the right answer.")]
CallsColumn = Annotated[str | None, _column("The column with the tools that must, or must not, be called.")]
JudgeColumn = Annotated[str | None, _column("The column with the rubric for a judge.")]
IdColumn = Annotated[str | None, _column("The column with the id.")]
IgnoreColumn = Annotated[list[str] | None, _column("A column to leave out. Repeatable.")]
