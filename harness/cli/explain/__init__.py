"""Commands that find a run and say why it ended as it did."""
