"""The `harness` command. Every command's module is loaded for `--help`, so each imports heavy modules when it runs."""

import sys
import warnings
from typing import Annotated

import typer

from harness.cli.evaluate import compare, score, variants
from harness.cli.explain import changes, export, fork, replay, runs, show, why
from harness.cli.operate import doctor, journal, serve
from harness.cli.options import Command
from harness.cli.run import init, queue, resume, tasks
from harness.cli.terminal import complain
from harness.errors import UsageError
from harness_telemetry.journal import JournalError

MISUSE = 2

app = typer.Typer(
    help="Run agents, and see why each run ended as it did.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for command in (
    *(init.init, tasks.run, tasks.chat, resume.resume, resume.approve, resume.deny),
    *(runs.runs, show.show, why.why, changes.changes, replay.replay, fork.fork, runs.cases),
    *(export.export, export.import_),
    *(variants.variants, compare.compare, score.score),
    *(serve.serve, export.trace, doctor.doctor, journal.prune, journal.forget, journal.copy_journal),
    *(queue.submit, queue.cancel, queue.worker),
):
    app.command(command.__name__.rstrip("_").replace("_", "-"), cls=Command)(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"traced-harness {version('traced-harness')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    warnings.showwarning = lambda message, *_, **__: complain(str(message))
    try:
        app(prog_name="harness")
    except (UsageError, JournalError) as error:
        complain(str(error))
        sys.exit(MISUSE)
