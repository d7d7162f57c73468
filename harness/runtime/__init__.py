"""Runs a task: the loop, and starting, owning, resuming, streaming and ending a run."""
