"""A few safe tools. docs/tools.md gives their limits."""

from harness.tools.builtin.arithmetic import calculator
from harness.tools.builtin.reading import files
from harness.tools.builtin.web import http
from harness.tools.builtin.writing import write_file

__all__ = ["calculator", "files", "http", "write_file"]
