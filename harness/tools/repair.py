"""Mends arguments whose meaning is plain, but whose JSON type is not the schema's."""

import ast
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from harness.tools.schemas import Schema, has_type, target_of, types_of
from harness_telemetry.redaction import clean_all

LONGEST_LITERAL = 100_000  # characters in Python's notation, whose parser needs far more memory than JSON's

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean"}
_COMPOSED = {"$ref", "allOf", "anyOf", "oneOf", "enum", "const"}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


class Fit(NamedTuple):
    value: Any
    faults: int = 0  # what still does not fit
    repairs: int = 0


def repaired(arguments: dict[str, Any], schema: Schema) -> tuple[dict[str, Any], set[str]]:
    """The arguments, and the names of those that were changed. What fits already is never touched."""
    properties = schema.get("properties", {})
    if not _COMPOSED & schema.keys() and all(_is_plain(each, properties.get(name)) for name, each in arguments.items()):
        return arguments, set()
    try:
        mended = _Fitter(schema).within(arguments, schema).value
    except RecursionError:
        return arguments, set()
    return mended, {name for name, value in arguments.items() if name not in mended or mended[name] is not value}


def _is_plain(value: Any, schema: Any) -> bool:
    """Most arguments are a text or a number where one is asked for, which needs no search."""
    is_simple = isinstance(schema, dict) and not _COMPOSED & schema.keys()
    return is_simple and schema.get("type", "") == _PLAIN.get(type(value))


class _Fitter:
    def __init__(self, root: Schema) -> None:
        self._root = root
        # Nested unions would otherwise take exponential time. Values are held, so that their ids stay theirs.
        self._known: dict[tuple[int, int], tuple[Any, Fit]] = {}

    def fit(self, value: Any, schema: Any) -> Fit:
        if not isinstance(schema, dict) or not schema:
            return Fit(value)
        if not isinstance(value, dict | list):
            return self._fit(value, schema)
        if (key := (id(value), id(schema))) not in self._known:
            self._known[key] = value, self._fit(value, schema)
        return self._known[key][1]

    def _fit(self, value: Any, schema: Schema) -> Fit:
        if value is None and schema.get("nullable") is True:
            return Fit(value)
        if _takes(schema, value):
            return self.within(value, schema)
        for reading in _readings(value, types_of(schema)):
            if _takes(schema, reading) and not (fit := self.within(reading, schema)).faults:
                return Fit(fit.value, 0, fit.repairs + 1)
        return Fit(value, 1)

    def within(self, value: Any, schema: Schema) -> Fit:
        fits = [Fit(value)]
        for each in (target_of(schema.get("$ref"), self._root), *schema.get("allOf", ())):
            fits.append(self.fit(fits[-1].value, each))
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            value = fits[-1].value
            fits.append(min((self.fit(value, each) for each in choices), key=lambda fit: (fit.faults, fit.repairs)))
        if isinstance(value := fits[-1].value, dict | list):
            fits.append(self._object(value, schema) if isinstance(value, dict) else self._array(value, schema))
        return _joined(fits[0].value, fits[-1].value, fits)

    def _object(self, value: dict[str, Any], schema: Schema) -> Fit:
        properties, required = schema.get("properties", {}), schema.get("required", ())
        mended, fits = {}, [Fit(None, sum(name not in value for name in required))]
        for name, each in value.items():
            fit = self.fit(each, properties.get(name, schema.get("additionalProperties")))
            if fit.faults and _means_null(each) and name in properties and name not in required:
                fit = Fit(None, 0, 1)  # left out, so that its default holds
            else:
                mended[name] = fit.value
            fits.append(fit)
        return _joined(value, mended, fits)

    def _array(self, value: list[Any], schema: Schema) -> Fit:
        places = dict(enumerate(schema.get("prefixItems", ())))
        fits = [self.fit(each, places.get(index, schema.get("items"))) for index, each in enumerate(value)]
        return _joined(value, [each.value for each in fits], fits)


def _joined(old: Any, new: Any, fits: list[Fit]) -> Fit:
    repairs = sum(each.repairs for each in fits)
    return Fit(new if repairs else old, sum(each.faults for each in fits), repairs)


def _takes(schema: Schema, value: Any) -> bool:
    choices = [schema["const"]] if "const" in schema else schema.get("enum", [value])
    is_chosen = any(each == value and isinstance(each, bool) == isinstance(value, bool) for each in choices)
    return is_chosen and has_type(value, types_of(schema))


def _means_null(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.strip() in ("null", "None"))


def _readings(value: Any, types: list[str]) -> Iterator[Any]:
    """What else the value may plainly mean, the likeliest first."""
    if _means_null(value):
        yield None
        return
    if isinstance(value, str):
        text = value.strip()
        if text.startswith(("[", "{")):
            for each in _parsed(text):
                yield from (each, [each])
            return  # a broken list is not a list of one
        if len(text) < 300 and _NUMBER.fullmatch(text) and math.isfinite(number := float(text)):
            is_whole = number.is_integer() and "number" not in types and abs(number) < 2**53
            yield int(text) if text.lstrip("+-").isdigit() else int(number) if is_whole else number
    if isinstance(value, str | int) and (truth := _TRUTHS.get(str(value).strip().lower())) is not None:
        yield truth
    if isinstance(value, int | float) and not isinstance(value, bool):
        yield str(value)
    if isinstance(value, list):
        yield from value if len(value) == 1 and value[0] is not None else ()
    elif value != "":
        yield [value]


def _parsed(text: str) -> Iterator[Any]:
    for parse in (json.loads, ast.literal_eval)[: 1 if len(text) > LONGEST_LITERAL else 2]:
        with suppress(ValueError, SyntaxError, TypeError, MemoryError):
            yield clean_all(json.loads(json.dumps(parse(text), allow_nan=False)))
            return
