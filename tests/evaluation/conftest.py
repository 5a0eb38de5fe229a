"""A real browser, for the tests of the report."""

import os
import shutil

import pytest
from browsing import LAPTOP, Reader

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed, so the report is not clicked through")
    from playwright.sync_api import sync_playwright

    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        # Playwright passes --no-sandbox unless told otherwise, and only root needs that.
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, chromium_sandbox=not is_root, args=["--disable-quic"]
        )


@pytest.fixture
def visit(browser, tmp_path):
    """Open a page's text from a file, offline. A script error, or a request for more, fails."""
    pages, faults = [], []

    def open_page(text, device=LAPTOP, is_framed=False):
        file = tmp_path / f"report{len(pages)}.html"
        file.write_text(text, "utf-8")
        pages.append(page := browser.new_page(offline=True, **device))
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: faults.append(error.stack))
        own = file.as_uri(), "data:", "blob:"
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(file.as_uri())
        assert not faults, faults[0]
        return Reader(page, page.frames[is_framed])

    yield open_page
    for page in pages:
        page.close()
    assert not faults, faults[0]
