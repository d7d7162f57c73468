"""docs/ship.md, step by step. Only the model's address is changed."""

import json
import re
import runpy
import shlex
from pathlib import Path

from support.cli import harness
from support.shared import ROOT

PAGE = (ROOT / "docs/ship.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def shell(block):
    command, _, file = block.replace("\\\n", "").partition(" > ")
    done = harness(*shlex.split(command)[1:])
    assert done.status == 0, done
    if file:
        Path(file.strip()).write_text(done.out)
    return done.out


def test_a_prompt_goes_from_an_edit_to_full_traffic(serve, monkeypatch, tmp_path):
    provider = serve(lambda request: "Shipped, thanks!" if "warm" in request["messages"][0]["content"] else "Shipped.")
    (start, canary, full), (measure, gate, watch, measure_again) = blocks("python"), blocks("sh")

    def deploy(*code):
        Path("support.py").write_text("\n".join(code).replace("http://localhost:11434/v1", provider.url))
        with monkeypatch.context() as elsewhere:
            elsewhere.chdir(tmp_path.parent)
            return runpy.run_path(str(tmp_path / "support.py"))

    def traffic(service, likes_thanks):
        """Whether each answer was the new prompt's."""
        for number in range(130):
            output, run_id = service["answer"]("Where is my order?", f"c{number}", "ada")
            service["on_thumbs"](run_id, likes_thanks or "thanks" not in output)
            yield "thanks" in output

    Path("suite.csv").write_text("task,contains\nWhere is 1?,Shipped\nWhere is 2?,Shipped\n")
    deploy(start)
    shell(measure)
    Path("friendly.toml").write_text(blocks("toml")[0])
    shown = shell(gate)
    assert "The baseline for friendly is default in baseline.json: 2 of 2 tasks were compared with it.\n" in shown
    assert shown.endswith("\nThe gate passed.\n")
    assert "The gate passed.\nWarning: 6 finished runs reused, of 6." in shell(gate)
    assert "**Warning.** 6 finished runs reused" in Path("summary.md").read_text()
    assert Path("summary.md").read_text().startswith("## Passed")

    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("HARNESS_HOME", str(tmp_path / "disliked"))
        served = list(traffic(deploy(start, canary), likes_thanks=False))
        assert (any(served), any(served[-50:])) == (True, False)
        assert "friendly is worse than default" in shell(watch)

    assert any(list(traffic(deploy(start, canary), likes_thanks=True))[-50:])
    assert "inconclusive" in shell(watch)

    service = deploy(start, re.sub(r".*rollback=True.*\n", full, canary))
    assert all("thanks" in service["answer"]("And now?", f"d{number}", "ada")[0] for number in range(5))
    shell(measure_again)
    assert {each["variant"] for each in json.loads(Path("baseline.json").read_text())["tasks"]} == {"friendly"}
