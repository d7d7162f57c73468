"""What a judge spent, and how far it agrees with people, in words."""

from harness.display.events import count
from harness.state.usage import Usage
from harness.statistics.agreement import Agreement

FEW_RUNS = 30


def spending(spent: Usage) -> str:
    cost = "" if spent.cost is None else f" and ${spent.cost:.4f}"
    return f"The judge used {count(spent.total_tokens, 'token')}{cost}, which no run's figures include."


def agreement(name: str, found: Agreement) -> str:
    low, high = found.interval
    kappa = "is undefined, since every verdict is the same" if found.kappa is None else f"is {found.kappa:.2f}"
    return (
        f"The judge agrees with {name} on {found.agreed:,} of {count(found.runs, 'run')}: "
        f"{found.agreed / found.runs:.0%} (95% interval {low:.0%} to {high:.0%}). Cohen's kappa {kappa}. "
        f"Both pass {found.both_pass:,}, both fail {found.both_fail:,}, only the judge passes "
        f"{found.only_judge_passes:,}, and only {name} passes {found.only_people_pass:,}."
    ) + (" That is few runs to trust a judge by." if found.runs < FEW_RUNS else "")
