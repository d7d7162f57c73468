"""`harness prune`, `harness copy-journal` and `harness forget`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.analysis.find import existing_journal, find_run, parse_time, required_journal
from harness.cli.terminal import plain
from harness.display.events import count
from harness.errors import UsageError
from harness_telemetry.journal import connect, locate
from harness_telemetry.redaction import clean


def prune(older_than: Annotated[str, Option(metavar="WHEN", help="An age such as 30d, or an ISO date.")]) -> None:
    """Delete runs that ended long ago. No counter falls."""
    from harness_telemetry.journal.prune import prune
    from harness_telemetry.metrics_server.follower import Follower

    before, journal = parse_time("--older-than", older_than), existing_journal()
    deleted = prune(journal, before, Follower(journal).checkpoint()) if journal and before else 0
    print(f"Deleted {count(deleted, 'run')}.")


def copy_journal(file: Annotated[Path, Argument(metavar="FILE", help="Such as .harness/journal.db.")]) -> None:
    """Copy a SQLite journal into the one that HARNESS_JOURNAL names."""
    from harness_telemetry.journal.transfer import copy_journal
    from harness_telemetry.metrics_server.follower import Follower

    if not (file.is_file() and (source := connect(str(file.resolve())))):
        raise UsageError(f"There is no journal at {file}.")
    if locate() == source.database.name:
        raise UsageError("That is the journal in use. Name the one to copy into in HARNESS_JOURNAL.")
    follower = Follower(source)
    follower.catch_up()
    print(f"Copied {count(copy_journal(source, required_journal(), follower.totals()), 'run')}.")


_OUT_OF_REACH = """\
Copies that this cannot reach:
- spans in your trace store, which hold the user, tags and error messages, and content if it was captured
- what the model's provider and your tools kept
- exported runs, suites and reports, and backups of the journal
- the task and its answer in Temporal, if it was queued
- PostgreSQL's write-ahead log and replicas, if that holds the journal"""


def forget(
    run: Annotated[str | None, Argument(metavar="[RUN]", help="A run's id, the start of one, or 'last'.")] = None,
    conversation: Annotated[str | None, Option(metavar="NAME", help="Every run of this conversation.")] = None,
    user: Annotated[str | None, Option(metavar="ID", help="Every run for this user.")] = None,
) -> None:
    """Erase the content of a run, a conversation or a user for good, with the runs that copy it."""
    from harness.runtime.job import label
    from harness_telemetry.journal.forget import forget

    if sum(map(bool, (run, conversation, user))) != 1:
        raise UsageError("Name one thing to forget: a run, --conversation or --user.")
    journal = find_run(run).journal if run else required_journal()
    if run:
        done = forget(journal, "run_id", journal.find(clean(run)).run_id)
    else:
        done = forget(journal, "user_id" if user else "conversation", label("user", user or conversation))
    if not done.erased:
        raise UsageError(f"The journal {journal.database.name} has no such runs, or has forgotten them already.")
    print(f"Erased the content of {count(len(done.erased), 'run')}. Their counts and timings stay.")
    for heading, runs in (
        ("Other users' runs among them, such as later turns of a conversation, which held a copy:", done.of_others),
        ("Unfinished runs among them, which are now cancelled:", done.closed),
        ("Not erased, but begun while their tools or checks ran, perhaps from a thread of those:", done.doubtful),
    ):
        if runs:
            print(heading, *(plain(f"- {each.run_id}") for each in runs), sep="\n")
    print(_OUT_OF_REACH, "Their traces:", *(plain(each.trace_id) for each in done.erased if each.trace_id), sep="\n")
