"""What the tests in a browser share."""

from axe_playwright_python.sync_playwright import Axe

MARKUP = "</title></pre>\"'><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}"
HOSTILE = f"\x1b[2J\x07\u202e{MARKUP}"
SPELLED = rf"\x1b[2J\x07\u202e{MARKUP}"


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name).or_(page.get_by_role("button", name=name)).first.click()


def serious_findings(page):
    """What axe calls serious or critical on the open page, as each rule with its first element."""
    violations = Axe().run(page).response["violations"]
    return [(each["id"], each["nodes"][0]["html"]) for each in violations if each["impact"] in ("serious", "critical")]


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
