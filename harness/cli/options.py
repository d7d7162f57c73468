"""The options that several commands share, each declared once."""

import inspect
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand, TyperOption

from harness.cli.terminal import complain

AsJson = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
Debug = Annotated[bool, Option("--debug", help="Print each step's exact request, reply and results.")]
AllowWrites = Annotated[bool, Option("--allow-writes", help="Let forks run write tools, even ones that ran before.")]
JudgeModel = Annotated[str | None, Option(metavar="NAME", help="The judge's model, if not the agent's own.")]
JudgeBaseUrl = Annotated[str | None, Option(metavar="URL", help="The judge's endpoint, if not the agent's own.")]
Deps = Annotated[str | None, Option(metavar="JSON|MODULE:ATTR", help="The run's deps; also FILE.py:ATTR.")]
Private = Annotated[bool, Option("--private", help="Bind the conversation to its --user.")]
RunName = Annotated[str, Argument(metavar="RUN", help="A run's id, the start of one, or 'last'.")]

_TOOLS = "Tools to offer. Repeatable. Built in: calculator, files, files:DIR, write_file, write_file:DIR, http:HOST."


class Command(TyperCommand):
    """Warns of a flag that takes one value and is given twice, since the parser drops all but the last unsaid."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for each, times in Counter(given).items():
            takes_one = isinstance(each, TyperOption) and not (each.multiple or each.is_flag or each.count)
            if takes_one and times > 1 and not ctx.resilient_parsing:
                complain(f"Warning: {each.opts[0]} takes one value, and was given {times} times. The last one counts.")
        return super().parse_args(ctx, args)


@dataclass(frozen=True)
class AgentFlags:
    """The flags that describe an agent. Each is a field of `Settings` too; None leaves it to the weaker sources."""

    agent: Annotated[str | None, Option(metavar="MODULE:ATTR", help="An Agent of your own; also FILE.py:ATTR.")] = None
    model: Annotated[str | None, Option(metavar="NAME", help="The model's name at its provider.")] = None
    base_url: Annotated[str | None, Option(metavar="URL", help="The model's endpoint.")] = None
    context_window: Annotated[int | None, Option(metavar="TOKENS", help="The size of the model's window.")] = None
    temperature: Annotated[float | None, Option(metavar="NUMBER", help="Sent only if given.")] = None
    stream: Annotated[bool | None, Option("--stream/--no-stream", help="Stream the model's replies.")] = None
    api: Annotated[str | None, Option(metavar="chat|responses|messages", help="The endpoint's API.")] = None
    reasoning_effort: Annotated[str | None, Option(metavar="LEVEL", help="Such as low, medium or high.")] = None
    extra_body: Annotated[str | None, Option(metavar="JSON", help="More fields for each request.")] = None
    variant: Annotated[str | None, Option(metavar="NAME|FILE", help="The variant to run under.")] = None
    max_steps: Annotated[int | None, Option(metavar="N", help="Replaces the variant's step limit.")] = None
    tools: Annotated[list[str] | None, Option(metavar="FILE.py|MODULE|BUILT-IN", help=_TOOLS)] = None
    mcp_config: Annotated[str | None, Option(metavar="FILE", help="MCP servers, as mcpServers JSON.")] = None
    instructions: Annotated[str | None, Option(metavar="TEXT", help="The system prompt.")] = None
    name: Annotated[str | None, Option("--name", metavar="NAME", help="The agent's name in traces and metrics.")] = None


def with_agent_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the agent flags, and hand it the outcome as its parameter `settings`.

    A flag is left out if the command has a parameter of that name, as one that takes several variants does.
    """
    own = {name: each for name, each in inspect.signature(command).parameters.items() if name != "settings"}
    shared = [
        inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=field.type)
        for field in fields(AgentFlags)
        if field.name not in own
    ]

    @wraps(command)
    def with_settings(**arguments: Any) -> None:
        from harness.cli.settings import Settings

        flags = {each.name: arguments.pop(each.name) for each in shared}
        command(settings=Settings.load(flags), **arguments)

    parameters = [*own.values(), *shared]
    with_settings.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_settings.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_settings
