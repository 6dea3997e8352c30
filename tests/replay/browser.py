"""Pages in a real browser."""

import shutil
from contextlib import contextmanager

from tests.support.needs import missing


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        missing("Chromium is not on the PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def opened(browser, path, width=1280, **options):
    """The page may raise no error, and ask for no other file."""
    troubles, page = [], browser.new_page(viewport={"width": width, "height": 800}, **options)
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda message: troubles.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or troubles.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert not troubles
