"""The system's Chromium, driven by Playwright."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser")


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        # No name resolves, so that neither a page nor the browser itself leaves this machine.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=PROGRAM, args=[rules], timeout=120_000)
        with contextlib.closing(browser):
            yield browser
