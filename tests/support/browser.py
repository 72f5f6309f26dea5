"""Debian's Chromium, set up to dial nothing but the pages under test."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop in this thread, so it must not outlive the module that wants it."""
    path = shutil.which("chromium")
    assert path, "these tests need `chromium` on PATH"
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=_QUIET)
        yield chromium
        chromium.close()
