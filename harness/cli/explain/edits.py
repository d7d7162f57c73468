"""The edits of a fork, from flags or from the user's editor."""

import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from harness.errors import UsageError
from harness.files import read_text
from harness.runtime.job import new_id
from harness_telemetry.messages import Message

LARGEST_EDIT = 200_000_000  # characters
INSTRUCTIONS = 0  # no message has this id

Edits = dict[int, str]


def from_flags(context: dict[int, Message], task: str | None, result: str | None, messages: list[str]) -> Edits:
    edits = {}
    for each in messages:
        if not (given := re.fullmatch(r"#?(\d{1,9})=(.*)", each, re.DOTALL)):
            raise UsageError(f"--message takes ID=TEXT, with an id that `harness show --step` lists, not {each!r}.")
        edits[int(given[1])] = given[2]
    if task is not None:
        edits[max(number for number, each in context.items() if each.kind == "task")] = task
    if result is not None:
        if not (results := [number for number, each in context.items() if each.role == "tool"]):
            raise UsageError("No tool result comes before that step. To edit what step N got, fork at the next one.")
        edits[results[-1]] = result
    return edits


def in_editor(instructions: str, context: dict[int, Message], edits: Edits) -> tuple[str, Edits]:
    texts = {INSTRUCTIONS: instructions} | {number: edits.get(number, each.text) for number, each in context.items()}
    texts = {number: re.sub(r"\r\n?", "\n", text) for number, text in texts.items()}
    names = {INSTRUCTIONS: "instructions"} | {n: each.tool or each.kind or each.role for n, each in context.items()}
    mark = f"=== {new_id()[:6]}"  # so that no result can pass for a heading
    page = _edit("".join(f"{mark} #{number} {names[number]}\n{text}\n" for number, text in texts.items()))
    parts = re.split(rf"^{mark} #(\d+) .*\n?", page, flags=re.MULTILINE)
    if list(map(int, parts[1::2])) != list(texts):
        raise UsageError(f"The lines that begin with {mark} must stay as they are. Nothing was run.")
    written = {number: text.removesuffix("\n") for number, text in zip(texts, parts[2::2], strict=True)}
    changed = {number: text for number, text in written.items() if text != texts[number]}
    return changed.pop(INSTRUCTIONS, instructions), edits | changed


def _edit(text: str) -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "context.txt")
        path.write_text(text.replace("\0", "\ufffd"), encoding="utf-8")
        try:
            subprocess.run([*shlex.split(editor), path], check=True)
        except (OSError, ValueError, subprocess.CalledProcessError):
            raise UsageError(f"The editor {editor!r} failed, so nothing was run. Set EDITOR.") from None
        return read_text(path, LARGEST_EDIT)
