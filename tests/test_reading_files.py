import io
import tracemalloc
from pathlib import Path

import pytest

from harness import UsageError
from harness.cli.run.tasks import read_task
from harness.files import PIECE, read_text


def test_a_small_input_takes_little_memory_whatever_the_limit(monkeypatch):
    (path := Path("small.txt")).write_text("small")
    with path.open("rb") as file:
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(file))
        tracemalloc.start()
        try:
            texts, peak = [read_text(path, 1_000_000_000), read_task("-")], tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert texts == ["small"] * 2
    assert peak < 1_000_000


def test_the_limit_is_exact_across_pieces():
    (path := Path("large.txt")).write_bytes("é\r\n".encode() * PIECE)
    assert read_text(path, 2 * PIECE) == "é\n" * PIECE
    with pytest.raises(UsageError, match="larger than"):
        read_text(path, 2 * PIECE - 1)
