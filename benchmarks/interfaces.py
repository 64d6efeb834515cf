"""Time each question through the command line, Python, MCP and the web: python benchmarks/interfaces.py FOLDER

FOLDER is any history. The command line starts a process each time; the others are already running.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from measuring import median_seconds, print_heading, print_row, threadkeep

from threadkeep import Archive

FAILING = "SELECT command, count(*) FROM tool_calls WHERE is_error GROUP BY 1 ORDER BY 2 DESC LIMIT 10"


def questions(archive: Archive) -> dict[str, tuple[Any, ...]]:
    """For each: the command's words, the Python call, the MCP tool and its arguments, and the web address."""
    (longest,) = archive.sql("SELECT arg_max(session_id, message_count) FROM sessions").row(0)
    (path,) = archive.sql("SELECT coalesce(mode(path), 'none') FROM file_edits").row(0)
    one = {"session": longest}

    def search(words: str) -> tuple[Any, ...]:
        return ["search", words], partial(archive.search, words), ("search", {"query": words}), f"/api/search?q={words}"

    def report(name: str) -> tuple[Any, ...]:
        return ["report", name], partial(archive.report, name), ("report", {"name": name}), f"/api/reports/{name}"

    return {
        "Search `timeout`": search("timeout"),
        "Search `the`": search("the"),
        "List": (["list"], archive.sessions, ("list_sessions", {}), "/parts/list"),
        "Open the longest session": (
            ["show", longest, "--limit", 50],
            partial(archive.transcript, longest, limit=50),
            ("read_session", one),
            f"/parts/sessions/{longest}",
        ),
        "Its tree": (
            ["tree", longest],
            partial(archive.tree, longest),
            ("session_tree", one),
            f"/api/sessions/{longest}/tree",
        ),
        "Cost by day": report("cost"),
        "Failing commands": report("commands"),
        "Blame": (["blame", path], partial(archive.blame, path), ("file_history", {"path": path}), None),
        "SQL": (["sql", FAILING], partial(archive.arrow, FAILING), ("sql", {"query": FAILING}), None),
        "Context pack": (None, None, ("context_pack", {"topic": "timeout"}), None),
        "Dashboard": (None, None, None, "/parts/dashboard"),
        "Status": (["status"], archive.status, None, "/api/status"),
    }


def main(history: Path, folder: Path) -> None:
    tool = threadkeep(folder, folder / "archive")
    tool.output("sync", history)
    print(f"First scan for secrets: {tool.seconds('secrets'):.1f} s\n")
    agent = Client(StdioServerParameters(command=tool.program, args=["mcp"], env=tool.environment))
    serve = [tool.program, "serve", "--port", "0"]
    with (
        Archive(tool.data) as archive,
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(agent),
        subprocess.Popen(serve, env=tool.environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server,
    ):
        try:
            address = urlsplit(server.stdout.readline().decode().strip())
            token = {"Authorization": f"Bearer {dict(parse_qsl(address.query))['token']}"}
            web = httpx.Client(base_url=f"http://{address.netloc}", headers=token, trust_env=False, timeout=120)

            def over_mcp(call: tuple[str, dict[str, Any]]) -> None:
                if (result := portal.call(agent.call_tool, *call)).is_error:
                    sys.exit(str(result.content))

            ways = (
                lambda words: tool.output(*words),
                lambda f: f(),
                over_mcp,
                lambda url: web.get(url).raise_for_status(),
            )
            print_heading("Milliseconds", "Command", "Python", "MCP", "Web")
            for name, asked in questions(archive).items():
                times = (how and median_seconds(partial(way, how), 5) for way, how in zip(ways, asked, strict=True))
                print_row(name, *(f"{seconds * 1000:.0f}" if seconds else "" for seconds in times))
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(scratch))
