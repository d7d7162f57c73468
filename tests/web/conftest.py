import pytest
from playwright.sync_api import sync_playwright
from viewed import viewer

from support.services import binary


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        database = item.callspec.params.get("each_database") if hasattr(item, "callspec") else None
        if database == "postgres" and "browser" in item.fixturenames:
            item.add_marker(pytest.mark.thorough)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=binary("chromium-headless-shell", "chromium"), args=["--no-sandbox", "--disable-gpu"]
        )


@pytest.fixture
def page(browser, each_database):
    """A test fails if a page opens a dialog, breaks its policy or loads anything from elsewhere."""
    troubles = []
    with viewer() as url, browser.new_context(base_url=url) as context:
        page = context.new_page()
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: troubles.append(message.text))
        page.on("request", lambda request: request.url.startswith(url) or troubles.append(request.url))
        yield page
    assert troubles == []
