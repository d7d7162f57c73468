"""Metrics derived from the journal, so that runs too short to be scraped still count."""
