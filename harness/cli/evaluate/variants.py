"""`harness variants`"""

from typing import Annotated

from typer import Argument

from harness.cli.options import AsJson
from harness.cli.terminal import print_json, print_table


def variants(
    names: Annotated[list[str] | None, Argument(metavar="[NAME|FILE]...", help="Default: the shipped ones.")] = None,
    as_json: AsJson = False,
) -> None:
    """List variants side by side. Given two or more, show only where they differ."""
    from harness.variant import SHIPPED, Variant

    loaded = [Variant.load(name) for name in names or SHIPPED]
    if as_json:
        print_json([{**each.model_dump(), "fingerprint": each.fingerprint} for each in loaded])
        return
    rows = [[key, *(_as_written(getattr(each, key)) for each in loaded)] for key in Variant.model_fields]
    shown = [row for row in rows[1:] if len(names or ()) < 2 or len(set(row[1:])) > 1]
    print_table(["", *rows[0][1:]], [*shown, ["fingerprint", *(each.fingerprint for each in loaded)]])


def _as_written(value: object) -> str:
    return "off" if value is None else f"{value:g}" if isinstance(value, float) else str(value).lower()
