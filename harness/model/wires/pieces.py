"""Joins the fields that a stream sends in pieces."""

from typing import Any

from harness_telemetry.redaction import clean

_PROSE = ("text", "summary")


def joined(pieces: list[str]) -> str:
    """A cut may fall inside a surrogate pair."""
    text = "".join(pieces)
    return text if text.isascii() else clean(text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass"))


def once(pieces: list[str]) -> str:
    """A name or a signature, which some servers cut up and others repeat whole."""
    given = [each for each in pieces if each]
    return joined(given[:1] if len(set(given)) == 1 else given)


def merged(pieces: list[dict[str, Any]]) -> dict[str, Any]:
    """One object from its pieces. Of values that are not text, the last one stands."""
    fields: dict[str, list[Any]] = {}
    for piece in pieces:
        for name, value in piece.items():
            fields.setdefault(name, []).append(value)
    return {name: _field(name, [each for each in values if each is not None]) for name, values in fields.items()}


def _field(name: str, values: list[Any]) -> Any:
    if not values:
        return None
    if all(isinstance(each, str) for each in values):
        return joined(values) if name in _PROSE else once(values)
    if all(isinstance(each, dict) for each in values):
        return merged(values)
    return values[-1]


class Details:
    """OpenRouter's blocks of reasoning. A signature holds only for its whole block."""

    def __init__(self) -> None:
        self._blocks: list[list[dict[str, Any]]] = []
        self._open: dict[Any, tuple[list[dict[str, Any]], dict[str, Any]]] = {}  # by index, with its latest values

    def add(self, piece: dict[str, Any], whole: bool) -> None:
        index = piece.get("index")
        if whole or index not in self._open or _begins_another(self._open[index][1], piece):
            self._blocks.append([])
            self._open[index] = self._blocks[-1], {}
        block, latest = self._open[index]
        block.append(piece)
        latest |= {name: value for name, value in piece.items() if value}

    def finish(self) -> list[dict[str, Any]]:
        return [merged(each) for each in self._blocks]


def _begins_another(block: dict[str, Any], piece: dict[str, Any]) -> bool:
    if any(piece.get(name) and block.get(name, piece[name]) != piece[name] for name in ("type", "id")):
        return True
    if piece.get("data") and "data" in block:
        return piece.get("index") is None and not piece.get("id")
    is_sealed = "text" in block and "signature" in block
    return is_sealed and bool(piece.get("text")) and piece.get("signature") != block["signature"]
