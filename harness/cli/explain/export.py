"""`harness trace`, `harness export` and `harness import`"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.analysis.find import find_run, required_journal
from harness.cli.options import RunName
from harness.cli.terminal import complain
from harness.display.events import count
from harness.errors import UsageError
from harness.files import write_private


def trace(
    run: RunName,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write OTLP JSON here; - is standard output.")
    ] = None,
) -> None:
    """Send a run's spans to the collector that the OTEL_* variables name, or write them to a file."""
    from harness.cli.settings import Settings
    from harness_telemetry.otlp.collector import Collector
    from harness_telemetry.otlp.rebuild import as_json, spans_of

    stored = find_run(run)
    spans = spans_of(stored.row, stored.events)
    if str(output) == "-":
        print(as_json(spans))
    elif output:
        write_private(output, as_json(spans) + "\n")
        complain(f"Wrote {count(len(spans), 'span')} to {output}. Jaeger's search page can upload it.")
    else:
        try:
            collector = Collector()
        except ValueError as error:
            raise UsageError(str(error)) from error
        if not collector.takes(spans):
            complain(f"The collector at {collector.address} did not take the spans. Start it, or give --output FILE.")
            sys.exit(1)
        complain(f"Sent {count(len(spans), 'span')}: {Settings.load().trace_link(stored.row.trace_id)}")


def export(
    run: RunName,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Default: RUN.json.")] = None,
) -> None:
    """Write a run to one file that a colleague can import and replay."""
    from harness.analysis.export import export_run

    stored = find_run(run).whole()
    path = output or Path(f"{stored.row.run_id}.json")
    write_private(path, export_run(stored.journal, stored.row))
    complain(f"Wrote {path}. Keys, the user and tags are left out; prompts and results are in it.")


def import_(file: Annotated[Path, Argument(metavar="FILE", help="From `harness export`, or OTLP.")]) -> None:
    """Add an exported run, or another framework's spans, to the journal, and print the ids. They count in no metric."""
    from harness.analysis.export import import_run
    from harness.analysis.foreign.importing import holds_spans, import_spans

    journal = required_journal()
    print(*import_spans(journal, file) if holds_spans(file) else [import_run(journal, file)], sep="\n")
