"""Where providers differ in what they accept."""

from dataclasses import dataclass, replace
from ipaddress import ip_address
from typing import Any, Literal

from harness.errors import UsageError, suggest


@dataclass(frozen=True)
class Profile:
    name: str
    base_url: str = ""
    key_variable: str = ""
    hosts: tuple[str, ...] = ()
    model_prefixes: tuple[str, ...] = ()
    limit_field: str = "max_tokens"
    asks_for_usage: bool = True
    # "require" sends the field on every assistant message, empty if the model gave none.
    reasoning: Literal["echo", "drop", "require"] = "echo"
    api: str = "chat"
    # A server that enforces a schema by a grammar, as Ollama does, leaves the model no way to call a tool.
    schemas: Literal["never", "without_tools", "always"] = "without_tools"
    habits: frozenset[str] = frozenset()  # see `wires/portable.py`

    def having(self, habit: str) -> "Profile":
        return replace(self, habits=self.habits | {habit})


_PLAIN = frozenset({"plain_calls"})
_OPENAI: dict[str, Any] = {"limit_field": "max_completion_tokens", "reasoning": "drop", "schemas": "always"}
_OPENAI["habits"] = _PLAIN | {"short_ids"}

# fmt: off
PROFILES = {each.name: each for each in (
    Profile("openai", "https://api.openai.com/v1", "OPENAI_API_KEY", ("api.openai.com",), ("gpt-", "o1", "o3", "o4"),
            **_OPENAI),
    Profile("deepseek", "https://api.deepseek.com", "DEEPSEEK_API_KEY", ("deepseek.com",), ("deepseek-",),
            reasoning="require", schemas="never", habits=_PLAIN),
    Profile("kimi", "https://api.moonshot.ai/v1", "MOONSHOT_API_KEY", ("moonshot.ai", "moonshot.cn"),
            ("kimi-", "moonshot-"), reasoning="require", schemas="never", habits=_PLAIN),
    Profile("mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY", ("mistral.ai",),
            asks_for_usage=False, reasoning="drop", habits=_PLAIN | {"nine_character_ids"}),
    Profile("groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY", ("groq.com",), reasoning="drop", habits=_PLAIN),
    Profile("openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", ("openrouter.ai",)),
    Profile("gemini", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY",
            ("generativelanguage.googleapis.com",), ("gemini-",), habits=frozenset({"signed_calls"})),
    Profile("dashscope", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY",
            ("aliyuncs.com",), schemas="never"),
    Profile("anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", ("anthropic.com",), ("claude-",),
            schemas="always", habits=_PLAIN | {"short_ids"}),
    Profile("azure", "", "AZURE_OPENAI_API_KEY", ("azure.com",), **_OPENAI),
    Profile("bedrock", schemas="always"),
    Profile("vertex", schemas="always"),
    Profile("local", "", "OPENAI_API_KEY"),
)}
# fmt: on


def choose_profile(provider: str | None, host: str, model: str) -> Profile:
    """By the provider's name if given, else by the host, else by the model's name."""
    if provider is not None:
        if provider.lower() not in PROFILES:
            raise UsageError(f"There is no provider {provider!r}. {suggest(provider, PROFILES)}")
        return PROFILES[provider.lower()]
    by_host = (each for each in PROFILES.values() if owns(each, host))
    name = "" if model.lower().startswith("gpt-oss") else model.lower()  # whose weights others serve
    by_name = (each for each in PROFILES.values() if name.startswith(each.model_prefixes))
    return next(by_host, None) or next(by_name, PROFILES["local"])


def owns(profile: Profile, host: str) -> bool:
    return any(host == each or host.endswith(f".{each}") for each in profile.hosts)


def is_nearby(host: str) -> bool:
    """On this machine or a private network."""
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal", ".lan", ".home.arpa"))
