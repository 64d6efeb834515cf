import shutil
import threading
from contextlib import closing

import httpx
import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from threadkeep.app.web.server import create_app
from threadkeep.archive.loopback import listen

TOKEN = "a-token-for-the-tests"
# The browser can reach nothing but this machine's own address.
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def site(archive):
    """The address of a real server over `archive`."""
    with closing(listen([0])) as listener:
        server = uvicorn.Server(uvicorn.Config(create_app(archive, TOKEN), lifespan="off", ws="none", log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.fixture
def stranger(site):
    with httpx.Client(base_url=site, trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture
def client(site):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=site, headers=headers, trust_env=False, timeout=60) as client:
        yield client


# Playwright holds an event loop while it runs, which other modules' tests must not find.
@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("Chromium is not on PATH.")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=FLAGS)
        with closing(chromium):
            yield chromium


@pytest.fixture
def page(browser, site):
    """Every test also checks that no script failed, no policy was broken and no other site was asked."""
    faults = []

    def check_console(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def check_response(response):
        if response.status == 500:
            faults.append(response.url)

    def check_request(request):
        if not request.url.removeprefix("blob:").startswith(site):
            faults.append(request.url)

    with browser.new_context(base_url=site, viewport={"width": 1440, "height": 900}) as context:
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", check_console)
        page.on("response", check_response)
        context.on("request", check_request)
        yield page
    assert not faults


@pytest.fixture
def visit(page):
    def go_with_token(path="/"):
        separator = "&" if "?" in path else "?"
        return page.goto(f"{path}{separator}token={TOKEN}")

    return go_with_token
