"""Suites, experiments, scores and reports."""
