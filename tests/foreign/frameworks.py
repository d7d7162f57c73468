"""One small agent in each of four frameworks, which exports its spans as that framework's docs say.

It runs in an environment that has the frameworks, and imports nothing of ours:
python frameworks.py FRAMEWORK MODEL_URL OTLP_URL, with one task on each line of standard input.
"""

import asyncio
import os
import sys

from openai import AsyncOpenAI
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

INSTRUCTIONS = "You answer questions about stock."
LIMIT = 6  # requests
HAS_CONTENT = not os.environ.get("HIDE_CONTENT")


def stock(item: str, shelf: int) -> str:
    """Say how many of an item are on a shelf."""
    if item == "lamp":
        raise RuntimeError("the stock database is locked")
    return f"Shelf {shelf} has 7 of {item}."


def pydantic_ai(url):
    from pydantic_ai import Agent, InstrumentationSettings, UsageLimits
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    Agent.instrument_all(InstrumentationSettings(include_content=HAS_CONTENT))
    provider = OpenAIProvider(openai_client=AsyncOpenAI(base_url=url, api_key="none", max_retries=0))
    agent = Agent(
        OpenAIChatModel("scripted", provider=provider), name="stockroom", instructions=INSTRUCTIONS, tools=[stock]
    )
    return lambda task: agent.run(task, usage_limits=UsageLimits(request_limit=LIMIT))


def _openinference(instrumentor):
    from openinference.instrumentation import TraceConfig

    instrumentor.instrument(config=TraceConfig(hide_inputs=not HAS_CONTENT, hide_outputs=not HAS_CONTENT))


def openai_agents(url):
    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
    from openinference.instrumentation import using_attributes
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    _openinference(OpenAIAgentsInstrumentor())  # which takes the place of the SDK's own exporter
    model = OpenAIChatCompletionsModel("scripted", AsyncOpenAI(base_url=url, api_key="none", max_retries=0))
    agent = Agent("stockroom", instructions=INSTRUCTIONS, model=model, tools=[function_tool(stock)])

    async def run(task):
        with using_attributes(user_id="ada", session_id="visit-1"):
            await Runner.run(agent, task, max_turns=LIMIT)

    return run


def langgraph(url):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from openinference.instrumentation.langchain import LangChainInstrumentor

    _openinference(LangChainInstrumentor())
    model = ChatOpenAI(model="scripted", base_url=url, api_key="none", max_retries=0)
    agent = create_agent(model, [stock], system_prompt=INSTRUCTIONS, name="stockroom")
    return lambda task: agent.ainvoke({"messages": [("user", task)]}, {"recursion_limit": 2 * LIMIT})


def strands(url):
    from strands import Agent, tool
    from strands.hooks import BeforeModelCallEvent
    from strands.models.openai import OpenAIModel

    async def run(task):
        model = OpenAIModel(client_args={"base_url": url, "api_key": "none", "max_retries": 0}, model_id="scripted")
        agent = Agent(model, name="stockroom", system_prompt=INSTRUCTIONS, tools=[tool(stock)], callback_handler=None)
        asked = []

        def count(event: BeforeModelCallEvent):
            asked.append(event)
            if len(asked) > LIMIT:
                raise RuntimeError(f"The limit of {LIMIT} turns was exceeded.")

        agent.hooks.add_callback(BeforeModelCallEvent, count)
        await agent.invoke_async(task)

    return run


async def main(framework, model_url, otlp_url):
    provider = TracerProvider(resource=Resource({"service.name": "shop"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(otlp_url)))
    trace.set_tracer_provider(provider)
    run = globals()[framework](model_url)
    for task in sys.stdin:
        try:
            await run(task.strip())
        except Exception as error:
            print(type(error).__name__, file=sys.stderr)
        provider.force_flush()
        print("done", flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
