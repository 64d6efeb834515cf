"""Commands that answer a question about one session or file."""

import os
from typing import TYPE_CHECKING

import click

from ...archive.ids import SHORT_ID_LENGTH
from .common import (
    command,
    counted,
    dim,
    inert,
    json_option,
    local_time,
    one_line,
    open_archive,
    print_json,
    print_table,
    warn,
)
from .tables import dollars

if TYPE_CHECKING:
    from ...schemas.answers import TreeNode


@command()
@click.argument("session")
@json_option
def tree(session: str, as_json: bool) -> None:
    """Show a session's forks and subagents, with what each cost."""
    found = open_archive().tree(session)
    if as_json:
        print_json(found)
        return
    last_child = {node.parent_session_id: node for node in found.nodes}
    stems: list[str] = []
    for node in found.nodes:
        is_last = last_child[node.parent_session_id] is node
        stems[node.depth :] = ["" if not node.depth else "   " if is_last else "│  "]
        branch = "".join(stems[:-1]) + ("" if not node.depth else "└─ " if is_last else "├─ ")
        name = click.style(node.session_id[:SHORT_ID_LENGTH], bold=node.session_id == found.session_id)
        click.echo(f"{branch}{name}  {one_line(node.title or '(untitled)', 60)}  {dim(_describe(node))}")
    flags = {
        "unpriced token": found.unpriced_tokens,
        "lower-bound session": found.lower_bound_sessions,
        "uncounted session": found.missing_usage_sessions,
    }
    caveats = ", ".join(counted(number, noun) for noun, number in flags.items() if number)
    total = dollars(found.cost_usd, is_partial=bool(caveats))
    click.echo(f"\n{counted(len(found.nodes), 'session')}, cost {total}" + (f" ({caveats})" if caveats else ""))


def _describe(node: "TreeNode") -> str:
    cost = dollars(node.cost_usd, is_partial=bool(node.unpriced_tokens) or node.usage_status == "lower_bound")
    if node.inclusive_cost_usd != node.cost_usd:
        is_partial = bool(node.inclusive_unpriced_tokens) or node.inclusive_usage_status == "lower_bound"
        cost += f" ({dollars(node.inclusive_cost_usd, is_partial=is_partial)} with subagents)"
    kind = " ".join(filter(None, (node.relation, node.agent))) or node.origin
    return f"{one_line(kind, 40)}, {counted(node.message_count, 'message')}" + (
        f", {cost}" if node.usage_status else ""
    )


@command()
@click.argument("path")
@json_option
def blame(path: str, as_json: bool) -> None:
    """List the sessions that edited a file, latest first.

    PATH is a file or a folder. One that does not exist here may be just the end of a path, such as src/app.py.
    """
    found = open_archive().blame(path)
    if as_json:
        print_json(found)
    elif not found:
        warn(f"No edit call in the archive changed {path}.")
    else:
        headings = ("session", "last edit", "origin", "project", "file", "edits", "added", "removed", "title")
        print_table(
            headings,
            (
                (
                    b.session_id[:SHORT_ID_LENGTH],
                    local_time(b.last_edit_at),
                    b.origin,
                    b.project,
                    b.file,
                    b.edits,
                    b.lines_added,
                    b.lines_removed,
                    one_line(b.title or "", 50),
                )
                for b in found
            ),
        )


@command()
@click.argument("session")
@json_option
def resume(session: str, as_json: bool) -> None:
    """Print the command that resumes a session in its folder, or a chat's address. It runs nothing."""
    archive = open_archive()
    found = archive.resume(session)
    if as_json:
        print_json(found)
        return
    if found.session_id != archive.session(session).session_id:
        warn("That is a subagent, so this resumes the session that it worked for.")
    if found.command and found.cwd and not found.cwd.startswith(("\\\\", "//")) and not os.path.isdir(found.cwd):
        warn("The session's folder is not on this machine now.")
    click.echo(inert(found.command or found.url))
