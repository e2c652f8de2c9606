"""Pages in the system's Chromium."""

import contextlib
import dataclasses
import shutil
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

DESKTOP = (1200, 900)
PHONE = (360, 740)


@dataclasses.dataclass
class Visit:
    page: Page
    #: What the page asked for besides itself, the dialogs that it opened, and what the console said, as when the
    #: page's policy blocks something.
    requests: list
    dialogs: list
    messages: list


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium")
    if not program:
        raise RuntimeError("There is no chromium on the PATH. On Debian: apt-get install chromium fonts-liberation")
    with sync_playwright() as playwright, contextlib.closing(playwright.chromium.launch(executable_path=program)) as it:
        yield it


@contextlib.contextmanager
def visit(browser, html_file, size=DESKTOP, scale=1):
    """Scripts stay on, so that a page that runs one is found out. No request leaves the browser."""
    address = Path(html_file).resolve().as_uri()
    viewport = {"width": size[0], "height": size[1]}
    with browser.new_context(viewport=viewport, device_scale_factor=scale, offline=True) as context:
        seen = Visit(context.new_page(), [], [], [])

        def on_request(request):
            if request.url != address:
                seen.requests.append(request.url)

        def on_dialog(dialog):
            seen.dialogs.append(dialog.message)
            dialog.dismiss()

        seen.page.on("request", on_request)
        seen.page.on("dialog", on_dialog)
        seen.page.on("console", lambda message: seen.messages.append(message.text))
        seen.page.goto(address)
        yield seen


def screenshot(html_file, png_file, size=DESKTOP, full_page=False, scale=1):
    """Saves the first screen of an HTML file, or all of it. SCALE is image pixels for each of the page's."""
    with chromium() as browser, visit(browser, html_file, size, scale) as seen:
        seen.page.screenshot(path=png_file, full_page=full_page)
