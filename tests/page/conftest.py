import pytest

from support.browser import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A tab that lists what it `asked`. A script error, or anything the policy blocks, fails the test."""
    from playwright.sync_api import expect

    expect.set_options(timeout=120_000)
    with browser.new_context(ignore_https_errors=True, viewport={"width": 1280, "height": 900}) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(120_000)
        page.asked, page.faults, page.expect = [], faults, lambda selector: expect(page.locator(selector))
        page.on("request", lambda request: page.asked.append(request.url))
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        yield page
        assert not faults
