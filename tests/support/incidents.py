"""Simulated days of an agent, written straight into a journal: each a fall from 90% to 60% with one cause, or none.

Every prompt names its user, and the fingerprint never changes. Failures before the onset have causes too.
"""

import json
import random
import time
from dataclasses import dataclass, field

from msgspec import structs

from harness import Variant
from harness_telemetry.events import Checked, Ended, ModelCalled, Started, Stepped, Terminated, ToolCalled
from harness_telemetry.journal import RunRow
from harness_telemetry.journal.rows import INSERT_RUN, encode_event, insert_events, tag_column
from harness_telemetry.messages import Message, ToolSpec

POLICY = Variant().model_dump()
SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}
ADDED = 1 / 3  # failing this share more takes 90% to 60%


@dataclass
class Run:
    dice: random.Random
    user: str
    tag: str
    fails: bool = False
    rules: list = field(default_factory=lambda: ["Look the order up.", "Be exact."])
    model: str = "small"
    answering: str = "small-01"
    variant: str = "default"
    policy: dict = field(default_factory=lambda: dict(POLICY))
    tools: dict = field(default_factory=lambda: {"order": "Find an order.", "stock": "Count the stock."})
    result: str = '{"id": 7, "status": "sent"}'
    status: str = "ok"
    seconds: float = 0.1
    stock: str = "ok"  # the status of the second tool's call
    provider: str = "ok"
    scored: bool = False

    def harm(self, share=ADDED, **values):
        """That share of runs fails, and shows these values."""
        if self.dice.random() < share:
            self.fails = True
            vars(self).update(values)

    def change(self, share=ADDED, **values):
        vars(self).update(values)
        self.harm(share)

    def some(self, share, **values):
        """That share of runs gets the values, and fails often enough for the whole fall."""
        if self.dice.random() < share:
            self.change(ADDED / share, **values)


def _prompt_with_symptoms(run):
    run.rules.append("Write ids in words.")
    run.harm(status=run.dice.choice(["invalid_arguments", "error", "error"]))


def _prompt_scored(run):
    run.rules.remove("Be exact.")
    run.harm(scored=True)


def _rename_with_symptom(run):
    run.result = '{"id": 7, "state": "sent"}'
    run.harm(stock="error")


def _one_tag(run):
    run.harm(1 if run.tag == "mobile" else 0)


# The kind and subject that should come first, and what happens to each run from the onset.
CAUSES = {
    "prompt edit": ("instructions", None, lambda run: run.change(rules=[*run.rules, "Guess if unsure."])),
    "prompt edit, then bad calls": ("instructions", None, _prompt_with_symptoms),
    "prompt edit, seen in scores": ("instructions", None, _prompt_scored),
    "prompt on half the runs": ("instructions", None, lambda run: run.some(0.5, rules=[*run.rules, "Guess."])),
    "model": ("model", "tiny", lambda run: run.change(model="tiny", answering="tiny-01")),
    "model under the same name": ("model", "small-02", lambda run: run.change(answering="small-02")),
    "variant's value": ("variant", None, lambda run: run.change(policy=run.policy | {"max_steps": 2})),
    "variant on half the runs": ("variant", "lean", lambda run: run.some(0.5, variant="lean")),
    "tool's description": ("tools", "order", lambda run: run.change(tools=run.tools | {"order": "Old."})),
    "renamed field": ("tool_result", "order", lambda run: run.change(result='{"id": 7, "state": "sent"}')),
    "renamed field, then crashes": ("tool_result", "order", _rename_with_symptom),
    "empty results": ("tool_result", "order", lambda run: run.some(0.5, result="[]")),
    "polite errors": ("tool_result", "order", lambda run: run.harm(result='{"error": "503 Service Unavailable"}')),
    "tool fails": ("tool_faults", "order", lambda run: run.harm(status="error")),
    "tool slows down": ("tool_faults", "order", lambda run: run.some(0.6, seconds=4)),
    "provider": ("provider", None, lambda run: run.harm(provider="server")),
    "new tag": ("traffic", "import", lambda run: run.some(0.4, tag="import")),
    "user grows": ("traffic", "u0", lambda run: run.some(0.4, user="u0")),
    "tag begins to fail": ("traffic", "mobile", _one_tag),
}
DECOYS = {
    "prompt": lambda run: run.rules.insert(0, "Greet the user."),
    "variant": lambda run: run.policy.update(summary_words=150),
    "tools": lambda run: run.tools.update(help="Show the help."),
    "result": lambda run: vars(run).update(result=run.result.replace('"id"', '"number"')),
    "rollout": lambda run: run.dice.random() < 0.5 and vars(run).update(variant="canary"),
}


def simulate(seed, cause=None, before=200, after=100, recovered=0, decoy=True):
    """A harmless change comes 30 to 50 runs before the onset. A rollout to half the runs may come right at it."""
    dice = random.Random(f"{cause}/{seed}")
    name = dice.choice(list(DECOYS))
    lead = dice.choice([0, 40]) if name == "rollout" else dice.randint(30, 50)
    for place in range(before + after + recovered):
        run = Run(dice, f"u{dice.randrange(20)}", dice.choice(["web", "mobile", "api"]))
        run.seconds *= dice.lognormvariate(0, 0.4)
        run.harm(0.1, **dice.choice([{}, {}, {"status": "error"}, {"provider": "server"}, {"scored": True}]))
        if decoy and place >= before - lead:
            DECOYS[name](run)
        if cause and before <= place < before + after:
            CAUSES[cause][2](run)
        yield run


def is_named_first(found, cause):
    kind, subject, _ = CAUSES[cause]
    return bool(found.suspects) and found.suspects[0].kind == kind and subject in (None, found.suspects[0].subject)


def record(journal, agent, runs):
    began, rows, events = time.time_ns() - 3600 * 10**9, [], []
    with journal.database.transaction() as transaction:
        for place, run in enumerate(runs):
            row = RunRow(f"{run.dice.getrandbits(64):016x}{agent}", agent, run.variant, "live", began + place * 10**6)
            row.user_id, row.tags, row.task = run.user, tag_column((run.tag,)), f"Where is order {place % 37}?"
            row.outcome, row.steps = "failure" if run.fails and not run.scored else "success", 3
            rows.append(structs.astuple(row))
            for seq, event in enumerate(_events(run, row), 1):
                event.seq = seq
                events.append(encode_event(row.run_id, event.KIND, *event.split()))
            if len(events) > 10_000:
                insert_events(transaction, events)
                events.clear()
        insert_events(transaction, events)
        transaction.executemany(INSERT_RUN, rows)


def _events(run, row):
    system = Message("system", " ".join([f"You serve {run.user}.", *run.rules]))
    specs = tuple(ToolSpec(name, words, SCHEMA) for name, words in run.tools.items())
    task = Message("user", row.task, kind="task")
    yield Started(model=run.model, policy=run.policy, system=system, tools=specs, messages=(task,))
    calls = [("order", run.status, run.result, run.seconds), ("stock", run.stock, json.dumps({"left": 3}), 0.01), None]
    for called in calls:
        answering = run.answering if run.provider == "ok" else ""
        yield ModelCalled(model=run.model, purpose="act", status=run.provider, response_model=answering, ended=10**9)
        if run.provider != "ok":
            break
        if called:
            tool, status, text, seconds = called
            result = Message("tool", text if status == "ok" else "Error: it failed.")
            yield ToolCalled(tool=tool, status=status, messages=(result,), ended=int(seconds * 1e9))
        yield Stepped()
    yield Terminated()
    yield Ended(outcome=row.outcome)
    if row.outcome == "success" and (run.scored or run.dice.random() < 0.3):
        yield Checked(source="score", check="right", status="fail" if run.scored else "pass")
