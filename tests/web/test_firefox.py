"""The token and downloads in Firefox, driven through WebDriver BiDi. Playwright drives only a Firefox of its own."""

import itertools
import json
import os
import re
import shutil
import subprocess
import time

import pytest
from builders import Claude
from websockets.sync.client import connect

TOKEN = "a-token-for-the-tests"
# Every name resolves to nothing, so the browser can reach only the address that it is given.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


def eventually(look):
    deadline = time.monotonic() + 60
    while not (found := look()):
        assert time.monotonic() < deadline, "It did not happen in a minute."
        time.sleep(0.1)
    return found


class Firefox:
    def __init__(self, socket):
        self.socket = socket
        self.numbers = itertools.count()
        self.send("session.new", capabilities={})
        self.tab = self.send("browsingContext.getTree")["contexts"][0]["context"]

    def send(self, method, **parameters):
        number = next(self.numbers)
        self.socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while True:
            answer = json.loads(self.socket.recv(timeout=60))
            if answer.get("id") == number:
                assert answer["type"] == "success", answer
                return answer["result"]

    def open(self, url):
        self.send("browsingContext.navigate", context=self.tab, url=url, wait="complete")

    def evaluate(self, expression):
        target = {"context": self.tab}
        answer = self.send("script.evaluate", expression=expression, target=target, awaitPromise=False)
        return answer["result"].get("value")

    def shows(self, words):
        return eventually(lambda: words in self.evaluate("document.querySelector('#main').textContent"))


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("Firefox is not on PATH.")
    profile = tmp_path / "profile"
    profile.mkdir()
    preferences = PREFERENCES | {"browser.download.dir": str(tmp_path)}
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()]
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    log = tmp_path / "firefox.log"
    environment = os.environ | {"HOME": str(profile)}
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output, env=environment) as process:
        try:
            address = eventually(lambda: re.search(r"ws://127\.0\.0\.1:\d+(?=\s)", log.read_text(errors="replace")))
            with connect(f"{address[0]}/session", proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


def test_the_token_is_kept_and_an_export_is_downloaded(archive, home, site, firefox, tmp_path):
    made = Claude()
    made.exchange("Why the heron?", "It fishes.")
    archive.sync(made.save(home))
    session = archive.session(made.id).session_id

    firefox.open(f"{site}/s/{session}")
    firefox.shows("This page needs its token")
    firefox.open(f"{site}/s/{session}?token={TOKEN}")
    firefox.shows("It fishes.")
    assert "token" not in firefox.evaluate("location.href")
    firefox.open(f"{site}/s/{session}?token=the-token-of-an-earlier-start")
    firefox.shows("It fishes.")

    firefox.evaluate("document.querySelector('[data-url$=markdown]').click()")
    exported = tmp_path / f"{session}.md"
    eventually(lambda: exported.exists() and exported.stat().st_size)
    assert exported.read_text("utf-8") == "".join(archive.export(session, tools=True))
