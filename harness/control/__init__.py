"""Decides when to reflect, when to recover, whether an answer passes and when to stop."""
