"""How far the judge, on a real model, agrees with the published labels of solutions to GSM8K's problems.

SOLUTIONS has `question`, `solution` and `is_correct` on each line, and REFERENCES is GSM8K's own file.
Verdicts are kept as they come, so the same command goes on where it stopped, and judges errors again.
"""

import argparse
import asyncio
import hashlib
import json
import sys
from pathlib import Path

from harness import Model
from harness.control.judge import Judge
from harness.display.judging import agreement
from harness.statistics.agreement import Agreement
from harness_telemetry.recorder import Recorder
from harness_telemetry.sinks import Sinks
from harness_telemetry.vocabulary import JUDGE, Labels

RUBRIC = "The answer's final number equals the expected answer."


def lines_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line.strip()]


async def judge_all(judge, solutions, expected, kept):
    known = {each["key"]: each["status"] for each in lines_of(kept)} if kept.exists() else {}
    recorder = Recorder(Sinks.silent(), "benchmark", Labels("benchmark", "default", JUDGE), None, lambda _: None)
    statuses = []
    for number, row in enumerate(solutions, 1):
        shown = row["question"], row["solution"], expected[row["question"]]
        key = hashlib.sha256(repr((judge.version, judge.rubric, shown)).encode()).hexdigest()[:16]
        if known.get(key, "error") == "error":
            verdict = await judge.verdict(recorder, *shown)
            known[key] = verdict.status
            with kept.open("a", encoding="utf-8") as file:
                print(json.dumps({"key": key, "row": number, **verdict._asdict()}), file=file)
        print(f"{number}: {known[key]}, labelled {row['is_correct']}", file=sys.stderr)
        statuses.append(known[key])
    return statuses


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solutions", type=Path)
    parser.add_argument("references", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("-n", "--first", type=int, default=40, help="how many solutions are judged")
    parser.add_argument("--max-tokens", type=int, default=300, help="a longer reply is an error")
    parser.add_argument("--verdicts", type=Path, default=Path("judge-verdicts.jsonl"), help="where they are kept")
    options = parser.parse_args()
    solutions = lines_of(options.solutions)[: options.first]
    expected = {row["question"]: row["answer"].rpartition("####")[2].strip() for row in lines_of(options.references)}
    if lacking := sum(row["question"] not in expected for row in solutions):
        parser.error(f"{options.references} lacks the questions of {lacking} solutions.")
    model = Model(options.model, base_url=options.base_url, temperature=0, max_tokens=options.max_tokens)
    statuses = asyncio.run(judge_all(Judge(model, RUBRIC), solutions, expected, options.verdicts))
    labelled = zip(statuses, (row["is_correct"] for row in solutions), strict=True)
    pairs = [(status == "pass", label) for status, label in labelled if status != "error"]
    print(f"{options.model} gave a verdict on {len(pairs)} of {len(solutions)} solutions.")
    if pairs:
        print(agreement("the label", Agreement.of(pairs)))


if __name__ == "__main__":
    main()
