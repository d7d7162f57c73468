"""A seeded conversation in which much happens. A turn depends on its seed and the journal alone."""

import asyncio
import io
import random
import re

from msgspec import to_builtins
from PIL import Image

from harness import Agent, Variant, tool
from harness.agent import router_of
from harness.analysis.fork import Point, fork
from harness.analysis.stored_run import StoredRun
from harness.testing import Fault, ScriptedModel, call
from harness_telemetry.journal import connect

TOPICS = ["teapot", "kettle", "saucer", "ladle", "whisk", "grater", "sieve", "tongs", "skillet", "colander", "funnel"]
POLICIES = {
    "default": [Variant()],
    "classic": [Variant.load("classic").replace(keep_turns=3)],
    "mixed": [Variant(), Variant(keep_turns=2), Variant(summarize=False), Variant.load("classic")],
}


def picture(shade):
    Image.new("L", (8, 8), shade).save(saved := io.BytesIO(), "PNG")
    return saved.getvalue()


async def text(topic: str, size: int, code: str) -> str:
    """Give text about a topic, such as code A-100."""
    if size == 13:
        raise RuntimeError("It broke.")
    return f"The {topic} has the code {code}. " + "More of it. " * size


TOOLS = [
    tool(text, name="read", idempotent=True),
    tool(text, name="write"),
    tool(text, name="pay", approval=True),
]


class Talker(ScriptedModel):
    def __init__(self, dice, window, heard, number):
        super().__init__(self.reply, context_window=window)
        self.dice, self.heard, self.number = dice, heard, number

    async def send(self, request):
        self.offered = [each.name for each in request.tools]
        files = [request.files[file.digest] for each in request.messages for file in each.files]
        sent = re.sub(r"'(id|call_id)': '\w+'", "", str(to_builtins(request.messages)))  # ids of calls are random
        self.heard.append((request.purpose, sent, self.offered, files))
        reply = await super().send(request)
        if self.dice.random() < 0.5:
            reply.reasoning = {"thinking": [{"type": "thinking", "thinking": "Let me see.", "signature": "s"}]}
        return reply

    def reply(self, prompt):
        dice, roll = self.dice, self.dice.random()
        if prompt.purpose != "act":
            return Fault(400) if roll < 0.1 else f"We spoke of a {dice.choice(TOPICS)} and of other things."
        if roll < 0.03:
            return Fault(400)
        if roll < 0.08 and (others := [each for each in self.offered if each.startswith("transfer")]):
            return call(others[0])
        if roll < 0.18 and "read_result" in self.offered:
            return call("read_result", result=dice.randrange(1, 4 * self.number + 2))
        if roll < 0.6:
            return [self._call() for _ in range(dice.choice([1, 1, 2]))]
        return dice.choice([f"It is a {dice.choice(TOPICS)}, code A-{dice.randrange(100, 130)}.", "I have no tool."])

    def _call(self):
        dice = self.dice
        name, size = dice.choice(["read"] * 6 + ["write"] * 4 + ["pay", "invented"]), dice.choice([1, 5, 13, 40, 300])
        return call(name, topic=dice.choice(TOPICS), size=size, code=f"A-{dice.randrange(100, 130)}")


async def shout(hooked, proceed):
    for message in hooked.messages:
        message["content"] = message["content"].replace("ladle", "LADLE")
    return await proceed()


def take_turn(policy, seed, number, location):
    """All that the model was sent and that the caller got back."""
    dice, heard = random.Random(f"{seed}/{number}"), []
    model = Talker(dice, dice.choice([2000, 2000, 3000]), heard, number)
    variant = dice.choice(POLICIES[policy]).replace(max_steps=5, tool_retries=0, check_retries=1)
    shared = {"tools": TOOLS, "journal": location, "hooks": [shout] * (seed % 2), "constraints": ["Be kind."]}
    billing = Agent(model, name="billing", instructions="Bill.", **shared)
    agent = Agent(
        model,
        variant=variant,
        handoffs=[billing],
        guards=[lambda task: "funnel" not in task],
        checks=[lambda answer: "sieve" not in answer],
        **shared,
    )
    billing.handoffs = [agent]
    run_id, files = f"turn-{number}", [picture(dice.randrange(3))] * (dice.random() < 0.1)
    task = f"What of the {dice.choice(TOPICS)}? " + "Do tell. " * dice.randrange(20)
    results = [agent.run_sync(task, conversation="c", run_id=run_id, files=files, user=dice.choice("ab"))]
    while results[-1].outcome in ("paused", "failure") and dice.random() < 0.7:
        if results[-1].pending:
            dice.choice([agent.approve, agent.deny])(run_id)
        results.append(agent.resume_sync(run_id))
    if results[-1].steps and dice.random() < 0.05:
        journal = connect(location)
        point = Point.before_step(StoredRun(journal, journal.get(run_id)), 1)
        results.append(asyncio.run(fork(router_of(agent).first, point, f"fork-{number}", {})))
    dialogue = [(each["role"], each["content"]) for each in results[-1].messages] if dice.random() < 0.1 else None
    return heard, [(each.outcome, each.blame, each.cause, each.output, each.agent) for each in results], dialogue
