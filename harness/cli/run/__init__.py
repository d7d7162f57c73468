"""Commands that get work done."""
