"""The console in a real Chromium, which fails a test on any script error, breach of policy or outside request."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.servers import program

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE_MS = 180_000


@contextmanager
def chromium():
    path = program("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET, "--disable-gpu", "--no-first-run"])


@contextmanager
def console(browser, url, **options):
    faults = []

    def logged(message):
        # A refusal by the API is logged too, and is the page's to show.
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    with browser.new_context(base_url=url, **options) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", logged)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.removeprefix("blob:").startswith(url) or faults.append(sent.url))
        page.goto("/")
        yield page
    assert not faults


def sign_in(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).or_(page.get_by_role("button", name=name)).click()
    return started.value.path()
