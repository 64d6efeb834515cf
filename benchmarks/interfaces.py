"""Time each question through the command line, Python, MCP and the web: python benchmarks/interfaces.py FOLDER

FOLDER is any history. The command line starts a process each time; the others are already running.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

import httpx
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from measuring import median_seconds, print_heading, print_row, threadkeep

from threadkeep import Archive

REPEAT = 5
FAILING = "SELECT command, count(*) FROM tool_calls WHERE is_error GROUP BY 1 ORDER BY 2 DESC LIMIT 10"


class Question(NamedTuple):
    """One question, as each interface asks it. None is for an interface that cannot."""

    name: str
    command: list[object] | None = None
    python: Callable[[], object] | None = None
    mcp: tuple[str, dict[str, Any]] | None = None  # A tool and its arguments.
    web: str | None = None


def questions(archive: Archive) -> list[Question]:
    longest = archive.sql("SELECT arg_max(session_id, message_count) FROM sessions").item()
    path = archive.sql("SELECT coalesce(mode(path), 'none') FROM file_edits").item()

    def search(words: str) -> Question:
        return Question(
            f"Search `{words}`",
            command=["search", words],
            python=partial(archive.search, words),
            mcp=("search", {"query": words}),
            web=f"/api/search?q={words}",
        )

    def report(name: str, report_name: str) -> Question:
        return Question(
            name,
            command=["report", report_name],
            python=partial(archive.report, report_name),
            mcp=("report", {"name": report_name}),
            web=f"/api/reports/{report_name}",
        )

    return [
        search("timeout"),
        search("the"),
        Question(
            "List",
            command=["list"],
            python=archive.sessions,
            mcp=("list_sessions", {}),
            web="/parts/list",
        ),
        Question(
            "Open the longest session",
            command=["show", longest, "--limit", 50],
            python=partial(archive.transcript, longest, limit=50),
            mcp=("read_session", {"session": longest}),
            web=f"/parts/sessions/{longest}",
        ),
        Question(
            "Its tree",
            command=["tree", longest],
            python=partial(archive.tree, longest),
            mcp=("session_tree", {"session": longest}),
            web=f"/api/sessions/{longest}/tree",
        ),
        report("Cost by day", "cost"),
        report("Failing commands", "commands"),
        Question(
            "Blame",
            command=["blame", path],
            python=partial(archive.blame, path),
            mcp=("file_history", {"path": path}),
        ),
        Question(
            "SQL",
            command=["sql", FAILING],
            python=partial(archive.arrow, FAILING),
            mcp=("sql", {"query": FAILING}),
        ),
        Question("Context pack", mcp=("context_pack", {"topic": "timeout"})),
        Question("Dashboard", web="/parts/dashboard"),
        Question("Status", command=["status"], python=archive.status, web="/api/status"),
    ]


def milliseconds(work: Callable[..., object], *arguments: object) -> str:
    return f"{median_seconds(partial(work, *arguments), REPEAT) * 1000:.0f}"


def web_client(printed_address: str) -> httpx.Client:
    address = urlsplit(printed_address)
    token = dict(parse_qsl(address.query))["token"]
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(
        base_url=f"http://{address.netloc}",
        headers=headers,
        trust_env=False,
        timeout=120,
    )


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
        subprocess.Popen(
            serve,
            env=tool.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as server,
    ):
        try:
            web = web_client(server.stdout.readline().decode().strip())

            def over_mcp(name: str, arguments: dict[str, Any]) -> None:
                result = portal.call(agent.call_tool, name, arguments)
                if result.is_error:
                    sys.exit(str(result.content))

            def over_web(address: str) -> None:
                web.get(address).raise_for_status()

            print_heading("Milliseconds", "Command", "Python", "MCP", "Web")
            for question in questions(archive):
                print_row(
                    question.name,
                    milliseconds(tool.output, *question.command) if question.command else "",
                    milliseconds(question.python) if question.python else "",
                    milliseconds(over_mcp, *question.mcp) if question.mcp else "",
                    milliseconds(over_web, question.web) if question.web else "",
                )
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(scratch))
