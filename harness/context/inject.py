"""What the harness adds to the prompt: a tool guide and the agent's constraints."""

from collections.abc import Sequence

from harness.model.tokens import Counter
from harness.state import State
from harness.variant import Variant
from harness_telemetry.messages import Message, ToolSpec


def guide(variant: Variant, tools: Sequence[ToolSpec], constraints: Sequence[str]) -> str:
    """Follows the instructions in the system prompt. It never changes during a run, so that it stays cached."""
    sections = []
    if constraints:
        sections.append("\n".join(["Constraints:", *(f"- {each}" for each in constraints)]))
    # The schemas already describe each tool, so a brief guide adds only what they cannot hold.
    listed = {"none": [], "brief": [each for each in tools if each.examples], "examples": tools}[variant.tool_guide]
    if listed:
        sections.append("\n".join(["Tool guide:", *map(_entry, listed)]))
    return "\n\n".join(sections)


def _entry(tool: ToolSpec) -> str:
    purpose = tool.description.partition("\n\n")[0].replace("\n", " ")
    return f"- {tool.name}: {purpose}" + "".join(f"\n  Example: {each}" for each in tool.examples)


def reminder(state: State, counter: Counter) -> Message:
    return counter.note(
        f"[Reminder. Keep to these constraints: {'; '.join(state.start.constraints)}]", state, "reminder"
    )
