"""The judge's model, from settings."""

import os
from copy import copy

from harness.cli.settings import Settings
from harness.errors import UsageError
from harness.model.model import Model
from harness.model.profiles import choose_profile

KEY, AGENTS_KEY = "HARNESS_JUDGE_API_KEY", "HARNESS_API_KEY"


def judge_model(settings: Settings, own: Model | None) -> Model:
    """`own` is the agent's model, which judges unless the settings name another."""
    url = settings.judge_base_url
    if not (name := settings.judge_model or (own.name if own else "")):
        raise UsageError("No model is named for the judge: give --judge-model, --model or --agent.")
    if own and not url and name == own.name:
        return own
    has_moved = settings.model and (settings.base_url or choose_profile(None, "", settings.model).name != "local")
    if own and not url and settings.agent and not has_moved:  # only that model knows its endpoint and key
        other = copy(own)
        other.name, other.prices, other.context_window, other.stated_window = name, None, None, 0
        return other
    # The agent's key is not for another server to see.
    withheld = os.environ.pop(AGENTS_KEY, None) if own and url not in (None, settings.base_url) else None
    try:
        api = settings.api if settings.base_url and not url else None  # it belongs to the endpoint
        url, key = url or settings.base_url, os.environ.get(KEY)
        model = Model(name, base_url=url, api=api, api_key=key, temperature=settings.temperature)
        model._key_setting = KEY
        return model
    finally:
        if withheld is not None:
            os.environ[AGENTS_KEY] = withheld
