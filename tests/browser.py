"""Real Chromium. A test module imports the fixtures that it uses."""

import pytest


@pytest.fixture
def page(need):
    """A page in real Chromium that can reach this machine only."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        closed = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(
            executable_path=need("chromium"), args=[closed, "--disable-quic"]
        )
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        yield page
        browser.close()


@pytest.fixture
def expect():
    """Playwright's assertions, which only the slow tests' install has."""
    from playwright.sync_api import expect

    expect.set_options(timeout=45_000)
    return expect
