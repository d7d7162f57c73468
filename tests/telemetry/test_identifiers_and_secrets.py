import json
import random
from pathlib import Path

import msgspec
import pytest

from harness import Agent, ToolContext, tool
from harness.analysis.export import export_run, import_run
from harness.analysis.find import find_run
from harness.cli.settings import Settings
from harness.testing import ScriptedModel, call
from harness_telemetry import redaction
from harness_telemetry.events import EVENTS
from harness_telemetry.journal import RunRow
from harness_telemetry.known_secrets import KnownSecrets
from harness_telemetry.redaction import guard, guard_environment, redact, redact_all
from support.telemetry import events, journal_bytes

KEY = "sk-" + "T3stK3y0" * 4
IDS = [
    "org_2NfX9kQ7LmP4aB8cD1eF",
    "pk_customer_000000001042",
    "sk_customer_000000001042",
    "ak-johnson-accounts-2024",
    "hf_hub_download_of_2024",
]


@pytest.fixture(autouse=True)
def no_secret_outlives_its_test(monkeypatch):
    monkeypatch.setattr(redaction, "_secrets", KnownSecrets())


def approving(name, argument):
    seen = []

    @tool(approval=True, name=name)
    def act(target: str, context: ToolContext) -> str:
        """Act."""
        seen.append((context.user, target))
        return target

    model = ScriptedModel(lambda prompt: "Done." if prompt.results else call(name, target=argument))
    return Agent(model, tools=[act]), seen


@pytest.mark.parametrize(
    ("name", "argument"), [*zip(IDS, IDS, strict=True), ("sk-bratislava-2024-north", "a"), ("postgres_reader", "a")]
)
async def test_identifiers_outlast_a_pause_and_an_export(monkeypatch, name, argument):
    monkeypatch.setenv("PGPASSWORD", "postgres")
    agent, seen = approving(name, argument)
    await agent.run("Go.", run_id=name, user=name, tags=[name], conversation=name)
    agent.approve(name)
    await agent.resume(name)

    assert seen == [(name, argument)]
    stored, start = find_run(name), events(name)[0]
    assert (stored.row.user_id, stored.row.tag_list) == (name, [name])
    assert (start.user, start.tags, start.conversation, start.tools[0].name) == (name, (name,), name, name)
    Path("run.json").write_text(export_run(stored.journal, stored.row))
    assert import_run(stored.journal, Path("run.json")).startswith(name)


async def test_users_whose_ids_are_keys_stay_apart_and_unrecorded(home):
    agent = Agent(ScriptedModel(lambda prompt: "Done."))
    rows = [find_run((await agent.run("Go.", user=KEY + end)).run_id).row for end in "aab"]
    assert rows[0].user_id == rows[1].user_id != rows[2].user_id
    assert KEY.encode() not in journal_bytes(home)


def test_paths_and_ids_are_kept_and_the_text_beside_them_is_redacted():
    path = f"/srv/{KEY}/agent.py"
    launch = Settings(agent=f"{path}:agent", tools=(path,), instructions=KEY).launch()
    stored = redact_all({"run_id": KEY, "launch": launch, "case": {"id": KEY, "task": KEY}})
    assert stored == {
        "run_id": KEY,
        "launch": {"agent": f"{path}:agent", "tools": [path], "instructions": "[redacted]", "folder": str(Path.cwd())},
        "case": {"id": KEY, "task": "[redacted]"},
    }


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("SORT_KEY", "created_at", False),
        ("CACHE_KEY", "9f86d081884c7d659a2feaa0c55ad015", False),
        ("PARTITION_KEY", "tenant-0042", False),
        ("NEXT_PAGE_TOKEN", "CiAKGjBpNDd2Nmp2Zml2", False),
        ("PRIMARY_KEY", "customerId", False),
        ("PRIMARY_KEY", "customer-id", False),
        ("PROJECT_KEY", "PLATFORM", False),
        ("CAMPAIGN_KEY", "summer2026", False),
        ("CAMPAIGN_KEY", "summer-sale-2026", False),
        ("MAPS_KEY", "QWER-TYUI-4821-ZXCV", True),
        ("MAPS_KEY", "my-secret-42", True),
        ("DB_PASSWORD", "summer2026", True),
        ("S3_KEY", "reports/2024/sales-q1.csv", False),
        ("TLS_PRIVATE_KEY", __file__, False),
        ("COSMOS_PRIMARY_KEY", "C2y6yDjf5/R+ob0N8A7Cgv30VRDJ==", True),
        ("STRIPE_KEY", "correct-horse-battery", True),
        ("CACHE_API_KEY", "plain_words", True),
        ("BILLING_TOKEN", "plain_words", True),
        ("PGPASSWORD", "swordfish", True),
        ("DB_PASS", "swordfish", True),
    ],
)
def test_a_variable_is_a_secret_by_its_name_and_value(monkeypatch, name, value, is_secret):
    monkeypatch.setenv(name, value)
    guard_environment()
    assert redact(value) == ("[redacted]" if is_secret else value)


def test_a_password_is_found_as_json_spells_it():
    guard(password := 'pä"ss\\word')
    for is_ascii in (True, False):
        stored = redaction.redacted_json({"arguments": json.dumps({"with": password}, ensure_ascii=is_ascii)})
        assert json.loads(json.loads(stored)["arguments"]) == {"with": "[redacted]"}


def test_many_keys_are_all_found_and_none_is_searched_for():
    class Text(str):
        def __contains__(self, _):
            raise AssertionError("a search for one key")

    dice, known = random.Random(0), KnownSecrets()
    keys = ["".join(dice.choices("abcé", k=dice.randint(8, 14))) for _ in range(500)]
    for key in keys:
        known.add(key)
    for key in keys:
        text = "".join(dice.choices("abc ", k=dice.randint(0, 12))) + key + dice.choice(["", *keys[:3]])
        assert set(known.within(Text(text))) == {each for each in keys if each in text}


async def test_an_ordinary_variable_changes_neither_a_user_nor_an_approved_call(monkeypatch):
    monkeypatch.setenv("CAMPAIGN_KEY", "summer2026")
    agent, seen = approving("act", "summer2026")
    await agent.run("Go.", run_id="r", user="summer2026-bob")
    agent.approve("r")
    await agent.resume("r")
    assert seen == [("summer2026-bob", "summer2026")]


async def test_a_password_that_is_one_of_the_records_own_words_leaves_its_structure():
    def shape(run_id):
        return [
            (each.KIND, getattr(each, "status", ""), [(one.role, one.kind, len(one.calls)) for one in each.messages])
            for each in events(run_id)
        ]

    async def play(run_id):
        agent, _ = approving("act", "a")
        await agent.run("The assistant's description.", run_id=run_id)
        agent.approve(run_id)
        await agent.resume(run_id)
        return find_run(run_id)

    await play("before")
    fields = [name for kind in (*EVENTS.values(), RunRow) for name in kind.__struct_fields__]
    values = [value for each in events("before") for value in msgspec.to_builtins(each).values()]
    words = [each for each in values if isinstance(each, str) and each.isidentifier()]
    for word in (*fields, *words, *EVENTS, "description", "assistant", "arguments", "parameters", "properties"):
        guard(word)
    stored = await play("after")
    Path("run.json").write_text(export_run(stored.journal, stored.row))
    imported = import_run(stored.journal, Path("run.json"))

    assert shape("before") == shape("after") == shape(imported)
    assert events("before")[0].tools == events("after")[0].tools == events(imported)[0].tools
    assert events("after")[0].messages[0].text == "The [redacted]'s [redacted]."


def test_a_key_is_redacted_as_a_fields_name_and_as_a_role():
    assert KEY not in str(redact_all({"settings": {KEY: 1, "messages": [{"role": KEY}]}}))
