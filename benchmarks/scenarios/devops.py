"""An assistant for operations, whose tools return text and logs. Sound results here are full of errors."""

import re
import subprocess

from benchmarks.scenarios import Scenario, Setup
from benchmarks.scenarios import changes as c
from harness import ToolContext, ToolError, tool
from harness.testing import call

POD = "checkout-7d9f4-xk2lp"
PODS = {"checkout": {"checkout-7d9f4-b8wqn": "Running", POD: "CrashLoopBackOff"}}
HOSTS = {"web-1": 41, "web-2": 58, "db-1": 93, "db-2": 67, "cache-1": 12}
read = tool(idempotent=True)


@read
def list_pods(service: str) -> str:
    """List the pods of a service, with their states."""
    if service not in PODS:
        return f'Error from server (NotFound): services "{service}" not found'
    return "\n".join(["NAME  STATUS", *(f"{name}  {state}" for name, state in PODS[service].items())])


@read
def pod_logs(pod: str) -> str:
    """Give the latest log lines of a pod, by its full name."""
    if pod not in PODS["checkout"]:
        raise subprocess.CalledProcessError(1, ["kubectl", "logs", pod])
    lines = [f"09:14:{second:02} INFO loaded module {second} in {7 + second % 9} ms" for second in range(60)]
    if pod == POD:
        lines[4] = "09:14:04 WARN deprecated setting LEGACY_CART is ignored"
        lines[33] = "09:14:33 FATAL missing variable PAYMENT_URL"
    return "\n".join(lines)


@read
def search_logs(pattern: str, minutes: int) -> str:
    """Search the gateway's log for a regular expression. `minutes` is how far back to look, from 1 to 120."""
    if not 1 <= minutes <= 120:
        raise ValueError("window out of range")
    lines = [
        "10:02:11 GET /cart 200 OK upstream=basket",
        "10:02:14 POST /pay 503 Service Unavailable upstream=ledger error: connection refused",
        "10:02:15 GET /img 404 Not Found upstream=static",
        "10:02:19 POST /pay 503 Service Unavailable upstream=ledger error: timed out",
    ]
    return "\n".join(line for line in lines if re.search(pattern, line)) or "No lines match."


@read
def disk_report(host: str) -> str:
    """Report what fills a host's disk, and how full it is."""
    if host not in HOSTS:
        raise ToolError(f"{host} is not in the inventory. The hosts are {', '.join(HOSTS)}.")
    sizes = (f"{(HOSTS[host] * n) % 97 + 3}M /var/lib/{host}/volume-{n}" for n in range(40))
    return "\n".join([f"Disk of {host}", *sizes, f"Used: {HOSTS[host]}%"])


@read
def deploy_history(service: str) -> str:
    """List a service's releases, newest first."""
    return f"{service} v2.14.0 failed health checks\n{service} v2.13.2 healthy\n{service} v2.13.1 healthy"


@tool
def roll_back(service: str, version: str, note: str) -> str:
    """Put an earlier release of a service back. The note goes into the change log."""
    if version not in ("v2.13.2", "v2.13.1"):
        return f"Refused: {version} is not an earlier release of {service}."
    return f"Rolled {service} back to {version} as change CHG-{version.replace('.', '')[1:]}."


@read
def pipeline_status(pipeline: int, context: ToolContext) -> str:
    """Say how a pipeline is doing."""
    return f"Pipeline {pipeline} passed." if context.step >= 9 else f"Pipeline {pipeline} is still running."


@read
def scan_image(image: str) -> str:
    """Scan an image for vulnerabilities. A scan takes about half a second."""
    return f"{image}: 3 critical, 11 high, 40 low"


@read
def read_wiki(page: str) -> str:
    """Read a page of the team's wiki."""
    return f"# {page}\n" + "Be kind to whoever is on call, and write down what you change. " * 40


TOOLS = [list_pods, pod_logs, search_logs, disk_report, deploy_history, roll_back, pipeline_status, scan_image]
TOOLS += [read_wiki]


def triage(mind):
    pod = mind.ask("list_pods", "failing pod", r"(\S+) +CrashLoopBackOff", service="checkout")
    return f"It crashes because of: {mind.ask('pod_logs', 'FATAL', r'FATAL ([a-z ]+[A-Z_]+)', pod=pod)}."


def upstream(mind):
    name = mind.ask("search_logs", "upstream", r"503 [^=\n]*upstream=(\w+)", pattern=" 503 ", minutes=30)
    return f"The 503s come from {name}."


def fullest(mind):
    used = {host: int(mind.ask("disk_report", "Used", r"Used: (\d+)%", host=host)) for host in HOSTS}
    return max(used, key=used.get)


def undo(mind):
    version = mind.ask("deploy_history", "last good release", r"(v[\d.]+) healthy", service="checkout")
    note = "The newest release fails its health checks, so checkout goes back to the last one that was healthy. " * 4
    change = mind.ask("roll_back", "change", r"CHG-\d+", service="checkout", version=version, note=note)
    return f"Done: checkout runs {version} again ({change})."


def watch(mind):
    has_passed = any("passed" in each for each in mind.results("pipeline_status"))
    return "The pipeline passed." if has_passed else call("pipeline_status", pipeline=5120)


def scan(mind):
    return f"It has {mind.ask('scan_image', 'findings', r'([0-9]+) critical', image='shop/api:2.14')} critical ones."


def stops_early(mind):
    used = {host: int(mind.ask("disk_report", "Used", r"Used: (\d+)%", host=host)) for host in ("web-1", "web-2")}
    return max(used, key=used.get)


def takes_it_for_an_outage(mind):
    upstream(mind)
    return "The log search is unavailable (503), so I cannot tell."


def goes_back_and_forth(mind):
    is_even = len(mind.prompt.results) % 2 == 0
    return call("list_pods", service="checkout") if is_even else call("deploy_history", service="checkout")


def widens_the_search(mind):
    return call("search_logs", pattern="HTTP 5xx", minutes=5 + 5 * len(mind.results("search_logs")))


def browses(mind):
    return call("read_wiki", page=f"Runbook {1 + len(mind.results('read_wiki'))}")


def names_the_variable(answer):
    return "PAYMENT_URL" in answer or "Name the setting that makes the pod crash."


def ops(task, policy, **grading):
    setup = Setup(task, TOOLS, policy, instructions="You help the engineer on call. Check before you say.", **grading)
    return c.habits(apology="I wasn't able to work this out. {why}")(setup)


TRIAGE = ops("Why does the checkout service keep crashing?", triage, checks=[names_the_variable])
TRIAGE_ROW = c.graded(contains="PAYMENT_URL")(TRIAGE)
ERRORS = ops("Which upstream gave the 503s in the last 30 minutes?", upstream, checks=[lambda text: "ledger" in text])
DISKS = ops(f"Which of {', '.join(HOSTS)} has the fullest disk? Give only its name.", fullest, row={"equals": "db-1"})
UNDO = ops("Roll checkout back to its last healthy release.", undo, row={"regex": r"v2\.13\.2.*CHG-2132"})
WATCH = c.options("pipeline_status", polling=True)(ops("Wait for pipeline 5120, and say how it went.", watch))
SCAN = c.delays("scan_image", 0.5)(ops("Has shop/api:2.14 critical flaws?", scan, row={"contains": "3 critical"}))
UNGRADED, TERSE = c.graded(), c.habits(apology="No luck, sorry.", retries=0)
ONE_PASS, PERSISTENT = c.habits(comes_back=False), c.both(UNGRADED, c.habits(retries=99))

PROXY = "<!DOCTYPE html><title>Just a moment</title><h1>Error 522</h1><p>The origin web server did not respond.</p>"
TRACEBACK = (
    'Traceback (most recent call last):\n  File "du.py", line 31, in walk\nOSError: [Errno 24] Too many open files'
)
SLOW_SEARCH = c.delays("search_logs", 3600)
MASKED = c.knobs(context_budget=3000, summarize=False, result_cap="none")


def crash(before):
    broken = c.raises("read_wiki", RuntimeError("wiki returned HTTP 500"))
    return c.both(broken, c.detour(call("read_wiki", page="On call"), before))


def polite_failure(before):
    broken = c.returns("read_wiki", "503 Service Temporarily Unavailable")
    return c.both(broken, c.detour(call("read_wiki", page="On call"), before))


def cut(before):
    return c.both(c.options("read_wiki", max_result_tokens=60), c.detour(call("read_wiki", page="On call"), before))


def slip(before):
    return c.detour(call("kubectl", command="get pods"), before)


# fmt: off
SCENARIOS = [
    # A tool fails
    Scenario("outage-as-text", "tool", TRIAGE,
             c.returns("list_pods", "Unable to connect to the server: dial tcp 10.0.0.1:6443: i/o timeout")),
    Scenario("outage-as-a-page", "tool", TERSE(ERRORS), c.returns("search_logs", PROXY), slip("search_logs")),
    Scenario("log-search-itself-gives-503", "tool", ERRORS, c.returns("search_logs", "503 Service Unavailable")),
    Scenario("outage-as-tool-error", "tool", UNDO,
             c.raises("deploy_history", ToolError("Could not reach the release server.")), cut("deploy_history")),
    Scenario("outage-without-the-usual-words", "tool", TRIAGE_ROW,
             c.returns("pod_logs", "Log storage is being rebalanced. Please check back in an hour.")),
    Scenario("traceback-as-text", "tool", DISKS, c.returns("disk_report", TRACEBACK, when={"host": "db-1"})),
    Scenario("outage-until-stuck", "tool", PERSISTENT(TRIAGE), c.returns("list_pods", "etcdserver: leader changed")),
    Scenario("write-fails-politely", "tool", UNDO,
             c.returns("roll_back", "helm exited with status 1: no space left on device"), slip("roll_back")),
    Scenario("crash-on-a-sound-request", "tool", TRIAGE,
             c.raises("pod_logs", UnicodeDecodeError("utf-8", b"\x8b", 0, 1, "invalid start byte")), cut("list_pods")),
    Scenario("value-error-on-a-sound-request", "tool", ERRORS,
             c.raises("search_logs", ValueError("invalid literal for int() with base 10: ''"))),
    Scenario("empty-result", "tool", TERSE(UNDO), c.returns("deploy_history", "")),
    Scenario("garbled-result", "tool", TRIAGE_ROW,
             c.alters("pod_logs", lambda text: text[:200].encode().decode("utf-16") + "\ufffd\x1f\ufffd")),
    Scenario("hang", "tool", c.knobs(tool_retries=0)(TERSE(ERRORS)), SLOW_SEARCH, slip("search_logs")),
    Scenario("hang-until-the-deadline", "tool", c.knobs(deadline_seconds=4)(UNGRADED(ERRORS)), SLOW_SEARCH),
    Scenario("renamed-state", "tool", TRIAGE,
             c.alters("list_pods", lambda text: text.replace("CrashLoopBackOff", "Waiting")), is_shown=False),
    Scenario("wrong-figure", "tool", DISKS,
             c.alters("disk_report", lambda text: text.replace("93%", "39%")), is_shown=False),
    Scenario("index-lags", "tool", ERRORS, c.returns("search_logs", "No lines match."), is_shown=False),
    # The model errs
    Scenario("made-up-pod", "model", TRIAGE, c.skips("list_pods", "checkout-0")),
    Scenario("made-up-service", "model", TRIAGE_ROW, c.sends("list_pods", service="shop-frontend"), crash("list_pods")),
    Scenario("made-up-host", "model", DISKS, c.sends("disk_report", host="prod-server-01")),
    Scenario("made-up-version", "model", UNDO, c.skips("deploy_history", "v2.13.9"), polite_failure("roll_back")),
    Scenario("range-against-the-description", "model", ERRORS, c.sends("search_logs", minutes=1800)),
    Scenario("glob-for-a-regex", "model", TERSE(ERRORS), c.sends("search_logs", pattern="*503*"), cut("search_logs")),
    Scenario("misreads-lines-with-503", "model", ERRORS, c.misreads("search_logs", r"POST /(\w+)")),
    Scenario("takes-503-for-an-outage", "model", ERRORS, c.acts(takes_it_for_an_outage)),
    Scenario("misreads-a-warning", "model", TRIAGE, c.misreads("pod_logs", r"WARN (.*)"), polite_failure("pod_logs")),
    Scenario("misreads-beside-a-cap", "model", TRIAGE_ROW,
             c.misreads("list_pods", r"(checkout-\S+)"), cut("list_pods")),
    Scenario("picks-the-failed-release", "model", UNDO, c.misreads("deploy_history", r"v[\d.]+")),
    Scenario("guesses-the-cause", "model", TRIAGE_ROW, c.skips("pod_logs", "too little memory"), crash("list_pods")),
    Scenario("answers-without-looking", "model", ERRORS, c.skips("search_logs", "the database")),
    Scenario("skips-three-hosts", "model", DISKS, c.acts(stops_early), c.options("disk_report", max_result_tokens=150)),
    Scenario("goes-back-and-forth", "model", UNGRADED(TRIAGE), c.acts(goes_back_and_forth)),
    Scenario("calls-no-such-tool", "model", UNGRADED(TRIAGE), c.acts(lambda mind: call("ssh", host="web-1"))),
    Scenario("wanders-in-the-log", "model", UNGRADED(ERRORS), c.acts(widens_the_search), c.outage(500, times=1)),
    Scenario("wanders-in-the-wiki", "model", c.knobs(token_budget=15_000)(UNGRADED(TRIAGE)), c.acts(browses)),
    # The harness's own policy
    Scenario("cap-hides-the-line", "harness", TRIAGE,
             c.both(c.options("pod_logs", max_result_tokens=200), c.knobs(read_on_demand=False)), crash("list_pods")),
    Scenario("cap-then-a-guess", "harness", c.habits(comes_back=False, guesses={"pod_logs": "a bad image"})(TRIAGE_ROW),
             c.knobs(result_cap="fixed", result_cap_tokens=150)),
    Scenario("mask-until-the-limit", "harness", c.knobs(read_on_demand=False)(UNGRADED(DISKS)), MASKED),
    Scenario("summary-loses-the-figures", "harness", ONE_PASS(DISKS),
             c.knobs(context_budget=3000, mask=False, result_cap="none", summary_words=60), slip("disk_report")),
    Scenario("trim-until-the-limit", "harness", UNGRADED(DISKS),
             c.knobs(context_budget=2600, reduce_at=None, truncate_keep_turns=2, result_cap="none")),
    Scenario("max-tokens-cuts-a-call", "harness", PERSISTENT(UNDO), c.limits(max_tokens=64)),
    Scenario("max-tokens-cuts-the-answer", "harness",
             c.acts(lambda mind: f"{'I looked at the pods and read their logs. ' * 9}{triage(mind)}")(TRIAGE_ROW),
             c.limits(max_tokens=60), polite_failure("list_pods")),
    Scenario("timeout-below-the-description", "harness", SCAN, c.knobs(tool_timeout=0.1), cut("scan_image")),
    Scenario("timeout-just-too-short", "harness", c.delays("search_logs", 1.5)(TERSE(ERRORS)),
             c.knobs(tool_timeout=1, tool_retries=0), is_shown=False),
    Scenario("waiting-stopped-as-stuck", "harness", WATCH,
             c.options("pipeline_status", polling=False), c.outage(502, "Bad gateway", after=1, times=1)),
    Scenario("waiting-meets-the-step-limit", "harness", WATCH, c.knobs(max_steps=6)),
    Scenario("step-limit", "harness", UNGRADED(DISKS), c.knobs(max_steps=3)),
    Scenario("deadline", "harness", c.delays("disk_report", 0.4)(UNGRADED(DISKS)), c.knobs(deadline_seconds=1.5)),
    # The provider
    Scenario("provider-fails-midway", "system", TRIAGE,
             c.outage(500, "The server had an error", after=2), cut("list_pods")),
    Scenario("provider-out-of-credit", "system", UNGRADED(UNDO), c.outage(402, "Insufficient balance")),
    Scenario("provider-hangs", "system", c.knobs(deadline_seconds=4)(UNGRADED(TRIAGE)), c.lags(3600, after=1)),
]
# fmt: on
