"""`harness variants`"""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from harness.cli.options import AsJson
from harness.cli.terminal import print_json, print_table

if TYPE_CHECKING:
    from harness.variant import Variant


def variants(
    names: Annotated[list[str] | None, Argument(metavar="[NAME|FILE]...", help="Default: the shipped ones.")] = None,
    as_json: AsJson = False,
) -> None:
    """List variants side by side. Given two or more, show only where they differ."""
    from harness.variant import PARTS, SHIPPED, Variant

    loaded = [Variant.load(name) for name in names or SHIPPED]
    if as_json:
        print_json([{**each.model_dump(), "fingerprint": each.fingerprint} for each in loaded])
        return
    rows = []
    for key in list(Variant.model_fields)[1:]:
        values = {getattr(each, key) for each in loaded}
        if len(values) > 1 or (len(names or ()) < 2 and not (key in PARTS and values == {None})):
            rows.append([key, *(_cell(each, key) for each in loaded)])
    rows.append(["fingerprint", *(each.fingerprint for each in loaded)])
    print_table(["", *(each.name for each in loaded)], rows)


def _cell(variant: "Variant", key: str) -> str:
    from harness.variant import INSTRUCTIONS_DIGEST, PARTS
    from harness_telemetry.redaction import sentence

    value = getattr(variant, key)
    if value is None:
        return "the agent's" if key in PARTS else "off"
    if key == "instructions" and value:  # the hash tells apart two that begin alike
        return f"{sentence(value, 30)} ({variant.policy[INSTRUCTIONS_DIGEST][:6]})"
    if isinstance(value, str | tuple):
        return (value if isinstance(value, str) else ", ".join(value)) or "none"
    return f"{value:g}" if isinstance(value, float) else str(value).lower()
