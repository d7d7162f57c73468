import json

import pytest

from harness.analysis.shapes import MAX_FIELDS, Shape, shape_of


@pytest.mark.parametrize(
    ("text", "kind", "fields"),
    [
        *((text, "empty", []) for text in ("", " \n", "null", "None", "[]", "{ }", '""')),
        ("0", "text", []),
        ("false", "text", []),
        ('{"status": "sent", "eta": null, "count": 0}', "json", ["status", "count"]),
        (
            '{"order": {"items": [{"sku": 1}, {"n": 2}]}}',
            "json",
            ["order", "order.items", "order.items[].sku", "order.items[].n"],
        ),
        ('{"A-1042": {"status": "sent"}}', "json", ["*", "*.status"]),
        ('{"status": "sent", "eta": null, "log": "cut sho', "json", ["status", "log"]),
        ("Order 1042 status: sent at 10:30, see https://example.com/?a=1\neta=Friday", "text", ["status", "eta"]),
        ("{'status': 'sent', 'eta': None}", "text", ["status"]),
        ("<!DOCTYPE html><title>502: Bad Gateway</title>", "html", []),
    ],
)
def test_a_shape_holds_the_fields_and_not_their_values(text, kind, fields):
    assert shape_of(text) == Shape(kind, frozenset(fields))


@pytest.mark.parametrize("text", ["[" * 100_000, "9" * 100_000, json.dumps({"k" * n: 1 for n in range(1, 900)})])
def test_deep_and_wide_results_have_a_bounded_shape(text):
    assert len(shape_of(text).fields) <= MAX_FIELDS
