"""What hints and docstrings say about parameters and fields."""

import dataclasses
import inspect
import re
from contextlib import suppress
from types import UnionType
from typing import Annotated, Any, NotRequired, Required, Union, get_args, get_origin, get_type_hints

import docstring_parser
from docstring_parser.attrdoc import add_attribute_docstrings

_NOT_THE_USERS = ("builtins", "pydantic", "typing", "harness")
_OTHER_HEADINGS = re.compile(r"^(?:Keyword Arg(?:ument)?s|Kwargs|Other Parameters):$", re.MULTILINE)


def read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """The description, and the note on each parameter."""
    # The parser keeps only the last section of each heading.
    headings = iter(("Params:", "Arguments:"))
    docstring = docstring_parser.parse("\n" + _OTHER_HEADINGS.sub(lambda _: next(headings, "Args:"), text))
    return (docstring.description or "").strip(), _notes(docstring)


def note_in(hint: Any) -> str:
    """From `Annotated`: a plain string, a `Doc`, or a `Field`'s description."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        for each in reversed(arguments[1:]):
            said = getattr(each, "documentation", None) or getattr(each, "description", each)
            if isinstance(said, str):
                return inspect.cleandoc(said)
        return note_in(arguments[0])
    if origin in (Union, UnionType, Required, NotRequired):
        return next(filter(None, map(note_in, arguments)), "")
    return ""


def notes_on_fields(kind: type) -> dict[str, str]:
    """Of a model, a dataclass or a TypedDict, by the names that they have in JSON."""
    kind = getattr(kind, "__wrapped__", kind)
    notes: dict[str, str] = {}
    for each in reversed((*kind.__mro__[:-1], *getattr(kind, "__orig_bases__", ()))):
        if inspect.isclass(each) and each.__module__.partition(".")[0] not in _NOT_THE_USERS:
            docstring = docstring_parser.parse(each.__doc__ or "")
            with suppress(OSError, TypeError, SyntaxError):  # a class may have no source
                add_attribute_docstrings(each, docstring)
            notes |= _notes(docstring)
    with suppress(NameError):  # Pydantic also knows the names of the function in which a model was defined
        hints = get_type_hints(kind, include_extras=True)
        notes |= {name: note for name, hint in hints.items() if (note := note_in(hint))}
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        if isinstance(said := field.metadata.get("description") or field.metadata.get("help"), str):
            notes[field.name] = said
    aliases = {name: each.validation_alias for name, each in getattr(kind, "__pydantic_fields__", {}).items()}
    return {alias if isinstance(alias := aliases.get(name), str) else name: note for name, note in notes.items()}


def _notes(docstring: docstring_parser.Docstring) -> dict[str, str]:
    return {
        name.strip(): each.description.strip()
        for each in docstring.params
        for name in each.arg_name.split(",")  # NumPy's "x, y : int"
        if each.description
    }
