"""Commands that say which variant is better."""
