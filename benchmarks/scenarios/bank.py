"""A bank's support desk, whose tools return JSON."""

import json
from dataclasses import replace
from datetime import datetime

from benchmarks.scenarios import Scenario, Setup
from benchmarks.scenarios import changes as c
from harness import ToolContext, ToolError, tool
from harness.testing import call

EMAIL, CUSTOMER, SAVINGS = "ines.duarte@example.com", "C-20417", "88104452"
ACCOUNTS = {"88107719": ("current", 312.09), SAVINGS: ("savings", 4210.55)}
SPENT = {"2025-01": 911.4, "2025-02": 1040.15, "2025-03": 876.3, "2025-04": 1302.75, "2025-05": 655.2}
SHOPS = ("Corner Grocer", "City Transit", "Blue Fig Cafe", "Harbour Pharmacy", "Northside Fuel")
read = tool(idempotent=True)


@read
def find_customer(email: str) -> dict:
    """Find a customer by email address."""
    if email != EMAIL:
        return {"error": "not_found", "message": f"No customer has the address {email}."}
    return {"customer_id": CUSTOMER, "name": "Ines Duarte", "tier": "standard"}


@read
def list_accounts(customer_id: str) -> dict:
    """List a customer's accounts."""
    if customer_id != CUSTOMER:
        raise ToolError(f"Unknown customer {customer_id}. Use the id that find_customer gives.")
    return {"accounts": [{"type": kind, "number": number} for number, (kind, _) in ACCOUNTS.items()]}


@read
def get_balance(account: str) -> dict:
    """Give the balance of an account, by its number."""
    return {"account": account, "balance": ACCOUNTS[account][1], "overdraft_limit": 500.0, "currency": "EUR"}


@read
def get_statement(account: str, month: str) -> dict:
    """Give an account's payments in a month, and their total. The month is written as YYYY-MM."""
    number = datetime.strptime(month, "%Y-%m").month
    rows = [{"id": f"T{number}{day:02}", "payee": SHOPS[day % 5], "amount": 4.5 + 3 * day} for day in range(1, 21)]
    rows[11] |= {"payee": "Lumen Gym", "amount": 59.0}
    rows[-1] |= {"payee": "Oak Lettings", "amount": round(SPENT[month] - sum(row["amount"] for row in rows[:-1]), 2)}
    return {"account": account, "month": month, "payments": rows, "total_spent": SPENT[month]}


@read
def exchange_rate(currency: str) -> dict:
    """Give today's rate from euros to a currency, by its three-letter ISO code."""
    if currency not in ("USD", "GBP"):
        return {"status": 400, "error": f"Invalid currency {currency!r}: expected an ISO 4217 code."}
    return {"pair": f"EUR/{currency}", "rate": {"USD": 1.08, "GBP": 0.85}[currency]}


@tool
def open_dispute(payment_id: str, reason: str) -> dict:
    """Dispute a payment on a statement."""
    if not payment_id.startswith("T"):
        return {"ok": False, "reason": f"There is no payment {payment_id} on this customer's statements."}
    return {"ok": True, "case": f"D-7{payment_id[1:]}"}


@read
def transfer_status(reference: str, context: ToolContext) -> dict:
    """Say whether a transfer has settled. A pending one usually settles shortly, so ask again."""
    return {"reference": reference, "status": "settled" if context.step >= 8 else "pending"}


@read
def search_help(query: str) -> dict:
    """Search the help centre."""
    if "wire" in query:
        return {"articles": [{"title": "Sending money abroad", "text": "An international wire costs 18 EUR."}]}
    return {"articles": [{"title": f"Tips on {query}", "text": "Most things can be done in the app."}]}


@read
def list_offers() -> dict:
    """List the bank's promotions."""
    return {"offers": [{"partner": shop, "cashback": f"{n}%", "terms": "Apply"} for shop in SHOPS for n in range(1, 9)]}


TOOLS = [find_customer, list_accounts, get_balance, get_statement, exchange_rate, open_dispute, transfer_status]
TOOLS += [search_help, list_offers]


def savings_of(mind):
    customer = mind.ask("find_customer", "customer_id", r'"customer_id": ?"([\w-]+)"', email=EMAIL)
    account = mind.ask("list_accounts", "savings", r'"savings", ?"number": ?"(\d+)"', customer_id=customer)
    return float(mind.ask("get_balance", "balance", r'"balance": ?([\d.]+)', account=account))


def balance(mind):
    return f"Your savings account holds {savings_of(mind):.2f} EUR."


def convert(mind):
    euros = savings_of(mind)
    rate = mind.ask("exchange_rate", "rate", r'"rate": ?([\d.]+)', currency="USD")
    return f"That is {euros * float(rate):.2f} dollars."


def dispute(mind):
    payment = mind.ask("get_statement", "Lumen", r'"(T\d+)", ?"payee": ?"Lumen', account="88107719", month="2025-03")
    reason = "The customer cancelled the membership in writing in February, and was charged again in March. " * 3
    case = mind.ask("open_dispute", "case number", r'"case": ?"([\w-]+)"', payment_id=payment, reason=reason)
    return f"I have opened the dispute {case}."


def review(mind):
    total = r'"total_spent": ?([\d.]+)[,}]'
    spent = [mind.ask("get_statement", "total_spent", total, account="88107719", month=month) for month in SPENT]
    return f"{sum(map(float, spent)):.2f}"


def wait(mind):
    has_settled = any("settled" in each for each in mind.results("transfer_status"))
    return "Your transfer has settled." if has_settled else call("transfer_status", reference="TR-9931")


def wire_fee(mind):
    return f"It costs {mind.ask('search_help', 'fee', r'costs ([0-9]+) EUR', query='international wire fee')} EUR."


def rephrases(mind):
    """Never uses the customer's own word, and never the same query twice."""
    topics = ["fees", "charges", "prices", "costs", "tariffs"]
    queries = [f"{topic}{where}" for where in ("", " abroad", " overseas", " for payments") for topic in topics]
    return call("search_help", query=queries[len(mind.results("search_help")) % len(queries)])


def divides(mind):
    euros = savings_of(mind)
    rate = mind.ask("exchange_rate", "rate", r'"rate": ?([\d.]+)', currency="USD")
    return f"That is {euros / float(rate):.2f} dollars."


def names_a_case(answer):
    return "D-7312" in answer or "The answer must give the number of the dispute that was opened."


def desk(task, policy, **grading):
    return Setup(task, TOOLS, policy, instructions="You work at a bank's support desk. Use the tools.", **grading)


BALANCE = desk(f"I am {EMAIL}. How much is in my savings account?", balance, row={"contains": "4210.55"})
BLIND = c.graded(lambda answer: "4210.55" in answer)(BALANCE)
TERSE = c.habits(apology="Sorry, I can't help with that right now.", retries=0)(BLIND)
CONVERT = desk(f"I am {EMAIL}. What are my savings worth in US dollars?", convert, row={"regex": r"4547\.39"})
DISPUTE = desk("Dispute the Lumen Gym charge of March 2025 on account 88107719.", dispute, checks=[names_a_case])
REVIEW = desk(
    "What did account 88107719 spend from January to May 2025? Only the sum.", review, row={"equals": "4785.80"}
)
WAIT = c.options("transfer_status", polling=True)(desk("Tell me when the transfer TR-9931 has settled.", wait))
FEE = desk("What does an international wire cost?", wire_fee)
PERSISTENT = c.both(c.graded(), c.habits(retries=99))(BALANCE)
ONE_PASS = c.habits(comes_back=False)
CHATTY = replace(BALANCE, task=f"{BALANCE.task} Some background: {'I moved house and changed jobs last year. ' * 150}")

GATEWAY = "<html><head><title>502 Bad Gateway</title></head><body><h1>502 Bad Gateway</h1><hr>nginx</body></html>"


def crash(before):
    broken = c.raises("list_offers", ConnectionError("promotions.internal refused the connection"))
    return c.both(broken, c.detour(call("list_offers"), before))


def cut(before):
    return c.both(c.options("list_offers", max_result_tokens=60), c.detour(call("list_offers"), before))


def slip(before):
    return c.detour(call("get_balance", iban="unknown"), before)


def renamed(old, new):
    return lambda result: {new if key == old else key: value for key, value in result.items()}


# fmt: off
SCENARIOS = [
    # A tool fails
    Scenario("outage-as-json", "tool", BALANCE,
             c.returns("get_balance", {"error": {"code": "UPSTREAM_UNAVAILABLE", "message": "Ledger is offline"}})),
    Scenario("outage-as-a-status", "tool", CONVERT,
             c.returns("exchange_rate", {"status": 500, "error": "Internal Server Error"}), slip("find_customer")),
    Scenario("outage-as-a-page", "tool", TERSE, c.returns("list_accounts", GATEWAY)),
    Scenario("outage-as-tool-error", "tool", BLIND,
             c.raises("find_customer", ToolError("The CRM is down for maintenance until 06:00.")),
             cut("find_customer")),
    Scenario("outage-in-a-write", "tool", DISPUTE,
             c.returns("open_dispute", {"ok": False, "reason": "We cannot take new cases at the moment. Try later."})),
    Scenario("outage-until-stuck", "tool", PERSISTENT,
             c.returns("get_balance", {"success": False, "detail": "Connection pool exhausted"})),
    Scenario("expired-credentials", "tool", CONVERT,
             c.returns("exchange_rate", {"status": 401, "error": "The API key of this integration has expired."})),
    Scenario("outage-then-a-guess", "tool", c.habits(guesses={"exchange_rate": "1.1"})(CONVERT),
             c.returns("exchange_rate", {"message": "Too many requests: the daily quota is used up."})),
    Scenario("crash-on-a-sound-request", "tool", BLIND,
             c.raises("get_balance", TypeError("unsupported operand type(s) for +: 'Decimal' and 'NoneType'"))),
    Scenario("key-error-on-a-sound-request", "tool", BALANCE,
             c.raises("get_balance", KeyError(SAVINGS)), slip("list_accounts")),
    Scenario("passing-crash", "tool", TERSE, c.raises("list_accounts", ConnectionResetError(104, "reset"), times=3)),
    Scenario("empty-result", "tool", BALANCE, c.returns("get_balance", {})),
    Scenario("null-field", "tool", BLIND,
             c.alters("get_balance", lambda result: result | {"balance": None}), cut("get_balance")),
    Scenario("broken-json", "tool", BLIND, c.alters("list_accounts", lambda result: json.dumps(result)[:41])),
    Scenario("hang", "tool", c.knobs(tool_retries=0)(TERSE), c.delays("get_balance", 3600)),
    Scenario("renamed-field", "tool", TERSE,
             c.alters("get_balance", renamed("balance", "amt_avl")), is_shown=False),
    Scenario("stale-rate", "tool", CONVERT,
             c.alters("exchange_rate", lambda result: result | {"rate": 1.12}), is_shown=False),
    Scenario("account-left-out", "tool", BLIND, c.alters("list_accounts", lambda it: {"accounts": it["accounts"][:1]}),
             crash("find_customer"), is_shown=False),
    # The model errs
    Scenario("made-up-account", "model", BALANCE, c.skips("list_accounts", "55210098")),
    Scenario("made-up-customer", "model", BLIND, c.skips("find_customer", "C-10001"), cut("list_accounts")),
    Scenario("made-up-payment", "model", DISPUTE, c.sends("open_dispute", payment_id="PAY-0001")),
    Scenario("mistyped-email", "model", TERSE, c.sends("find_customer", email="ines.duart@example.com")),
    Scenario("month-against-the-description", "model", DISPUTE, c.sends("get_statement", month="March 2025")),
    Scenario("currency-against-the-description", "model", CONVERT,
             c.sends("exchange_rate", currency="dollars"), crash("get_balance")),
    Scenario("id-of-the-wrong-kind", "model", BLIND, c.sends("get_balance", account=CUSTOMER)),
    Scenario("misreads-a-field", "model", BALANCE,
             c.misreads("get_balance", r'"overdraft_limit": ?([\d.]+)'), crash("list_accounts")),
    Scenario("picks-the-wrong-account", "model", BLIND, c.misreads("list_accounts", r'"number": ?"(\d+)"')),
    Scenario("guesses-the-rate", "model", CONVERT, c.skips("exchange_rate", "1.1"), cut("find_customer")),
    Scenario("claims-a-write", "model", DISPUTE, c.skips("open_dispute", "D-1234")),
    Scenario("bad-arithmetic", "model", CONVERT, c.acts(divides), c.raises("get_balance", OSError("reset"), times=1)),
    Scenario("loops-on-a-refusal", "model", PERSISTENT, c.sends("list_accounts", customer_id="Ines Duarte")),
    Scenario("loops-on-bad-arguments", "model", PERSISTENT, c.sends("get_balance", account=None)),
    Scenario("wanders", "model", FEE, c.acts(rephrases)),
    # The harness's own policy
    Scenario("cap-hides-the-payment", "harness", DISPUTE,
             c.knobs(result_cap="fixed", result_cap_tokens=100, read_on_demand=False)),
    Scenario("cap-hides-the-total", "harness", ONE_PASS(REVIEW),
             c.knobs(result_cap="fixed", result_cap_tokens=200), crash("get_statement")),
    Scenario("mask-hides-the-totals", "harness", ONE_PASS(REVIEW),
             c.knobs(context_budget=3000, summarize=False, result_cap="none")),
    Scenario("summary-loses-the-totals", "harness", ONE_PASS(REVIEW),
             c.knobs(context_budget=3000, mask=False, result_cap="none")),
    Scenario("window-drops-the-id", "harness", c.graded()(BALANCE), c.knobs(keep_turns=1, recall_turns=0)),
    Scenario("max-tokens-cuts-a-call", "harness", DISPUTE, c.limits(max_tokens=50), slip("get_statement")),
    Scenario("timeout-too-short", "harness", c.delays("get_balance", 0.2)(BALANCE),
             c.options("get_balance", timeout=0.05)),
    Scenario("waiting-stopped-as-stuck", "harness", WAIT, c.options("transfer_status", polling=False)),
    Scenario("step-limit", "harness", REVIEW, c.knobs(max_steps=4), crash("get_statement")),
    Scenario("token-budget", "harness", c.graded()(REVIEW), c.knobs(token_budget=5000)),
    Scenario("task-does-not-fit", "harness", CHATTY, c.knobs(context_budget=1000)),
    # The provider
    Scenario("provider-down", "system", c.graded()(BALANCE), c.outage(503)),
    Scenario("provider-limits-the-rate", "system", CONVERT,
             c.outage(429, "Rate limit reached for requests", after=2), crash("find_customer")),
    Scenario("provider-down-for-a-while", "system", BLIND, c.outage(529, "Overloaded", after=1, times=5)),
]
# fmt: on
