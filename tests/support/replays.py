"""Replays a run in the test's own process."""

from harness.analysis.replay import replay
from support.telemetry import the_journal


async def divergence(run_id, variant=None):
    journal = the_journal()
    row = journal.get(run_id)
    return await replay(row, journal.inheritance(row), journal.events(run_id), variant)
