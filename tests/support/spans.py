"""Finished spans as text, to compare with an inline snapshot. `pytest --inline-snapshot=fix` rewrites those."""

from collections import defaultdict
from itertools import groupby

from opentelemetry.trace import StatusCode

# Names and closed vocabularies, which are the same in every run. Ids, times, sizes and sentences are not.
STABLE = (
    *("origin", "resumed", "outcome", "reason", "blame", "purpose", "status", "tool", "about"),
    *("target", "cause", "source", "remedy", "substitute", "strategy", "trigger", "noticed_by"),
)
USUAL = {"origin": "live", "purpose": "act", "status": "ok", "blame": "none"}


def span_tree(spans, *also):
    """A span a line, under its parent and in the order of starting. `also` names further attributes in full.

    Neighbours that are alike are given once, with their number. A span whose parent is missing, or is in another
    trace, stands at the margin.
    """
    known, children = {_key(span.context) for span in spans}, defaultdict(list)
    for span in sorted(spans, key=lambda span: span.start_time):
        parent = span.parent and (span.context.trace_id, span.parent.span_id)
        children[parent if parent in known else None].append(span)

    def lines(parent):
        branches = ((_line(span, also), lines(_key(span.context))) for span in children[parent])
        found = []
        for (line, below), alike in groupby(branches):
            count = len(list(alike))
            found += [f"{line} (x{count})" if count > 1 else line, *(f"  {each}" for each in below)]
        return found

    return "".join(f"{line}\n" for line in lines(None))


def _key(context):
    return context.trace_id, context.span_id


def _line(span, also):
    shown = {name: span.attributes.get(f"harness.{name}") for name in STABLE}
    if span.name.startswith("invoke_agent"):
        del shown["cause"]  # there it is a sentence
    shown |= {name: span.attributes.get(name) for name in also}
    words = [f"{name}={value}" for name, value in shown.items() if value not in (None, USUAL.get(name))]
    if span.status.status_code == StatusCode.ERROR:
        words.append(f"ERROR({span.attributes.get('error.type', '')})")
    return " ".join([span.name, *words])
