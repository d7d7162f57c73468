"""Other frameworks' spans, as runs in the journal."""
