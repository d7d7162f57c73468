import re
from pathlib import Path

import pytest

from harness import UsageError, Variant
from support.cli import harness
from support.shared import ROOT


def load(content):
    Path("mine.toml").write_bytes(content.encode() if isinstance(content, str) else content)
    return Variant.load("mine.toml")


@pytest.mark.parametrize("content", ["", "\ufeff \r\n", "# max_steps = 3\n"])
def test_a_file_that_sets_nothing_is_refused(content):
    with pytest.raises(UsageError, match=r"mine\.toml is empty"):
        load(content)


def test_a_variant_with_nothing_set_is_the_default():
    assert Variant() == Variant.load("default")
    assert (
        Variant(name="other").fingerprint
        == Variant(deadline_seconds=900.0).fingerprint
        != Variant(mask=False).fingerprint
    )


@pytest.mark.parametrize(
    "content",
    [
        'extends = "classic"\nkeep_turns = false\nstuck = "cycles"',
        '\ufeffExtends = "Classic"\r\n\r\nKeep-Turns = "OFF"\r\nstuck = "Cycles"',
    ],
)
def test_a_file_extends_a_shipped_variant_and_is_named_after_itself(content):
    assert load(content) == Variant.load("classic").replace(name="mine", keep_turns=None, stuck="cycles")


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("max_step = 3", "'max_step'. Did you mean 'max_steps'"),
        ('reflect = "periodical"', "Did you mean 'periodic'"),
        ("max_steps = 0", "max_steps is 0, but it should be greater than or equal to 1"),
        ("max_steps = true", "max_steps"),
        ("reduce_at = 70", "reduce_at is 70"),
        ("reduce_at = 0.95", "above truncate_at"),
        ('extends = "clasic"', "Did you mean 'classic'"),
        ("max_steps: 3", "not valid TOML"),
        ("max_steps =\xa03", "no-break space"),
        ("max_steps = 3".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_is_refused_by_name(content, named):
    with pytest.raises(UsageError, match=f"mine.toml.*{re.escape(named)}"):
        load(content)


def test_the_command_lists_variants_and_shows_how_two_differ():
    assert harness("variants").out.split()[:3] == ["bare", "classic", "default"]
    load("max_steps = 3")
    assert harness("variants", "default", "mine.toml").out.split()[:6] == [
        "default",
        "mine",
        "max_steps",
        "15",
        "3",
        "fingerprint",
    ]
    assert "Did you mean 'default'" in harness("variants", "defualt").complaint


def test_the_manual_explains_every_knob():
    page = (ROOT / "docs" / "reference" / "knobs.md").read_text("utf-8")
    assert [key for key in Variant.model_fields if f"`{key}`" not in page] == []
