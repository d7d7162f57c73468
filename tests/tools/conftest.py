import pytest

from support.provider import call
from support.watched import watch


@pytest.fixture
def called(serve, agent_on):
    """Has the model call a tool once. Adds to the run its `call`, the `text` read back and the `offered` function."""

    async def run(function, arguments=None):
        provider = serve(lambda r: "done" if r.results else call(r["tools"][0]["function"]["name"], arguments))
        watched = await watch(agent_on(provider, tools=[function]))
        (watched.call,), (watched.text,) = watched.of("execute_tool"), provider.requests[-1].results
        watched.offered = provider.requests[0]["tools"][0]["function"]
        watched.properties = watched.offered["parameters"]["properties"]
        return watched

    return run
