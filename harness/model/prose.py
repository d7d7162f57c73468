"""Tells what a reply says from what it only quotes."""

import re

# A JSON string holds no line break, so a fence in one stands neither first nor after the last quote of its line.
FENCE_END = r'(?:^[ \t]*```|```(?=[^"`\n]*$)|\Z)'
_QUOTED = re.compile(
    rf"```[\w+-]*[ \t\r]*\n.*?{FENCE_END}" r'|`[^`\n]*`|(?<![\w\\])"(?:[^"\\\n]|\\[^\n])*+"(?!\w)',
    re.DOTALL | re.MULTILINE,
)


def unquoted(text: str) -> str:
    """The text, with code and strings in double quotes blotted out. Everything else keeps its place."""
    return _QUOTED.sub(lambda quoted: "\0" * len(quoted[0]), text)
