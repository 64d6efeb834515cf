"""The tree command."""

from typing import TYPE_CHECKING

import click

from .common import command, counted, dollars, json_option, open_archive, print_json
from .wording import one_line, short_id

if TYPE_CHECKING:
    from ...schemas.answers import Tree, TreeNode

_NO_WRAP_WIDTH = 1_000_000


@command()
@click.argument("session")
@json_option
def tree(session: str, as_json: bool) -> None:
    """Show a session's forks and subagents, with what each cost."""
    found = open_archive().tree(session)
    if as_json:
        print_json(found)
        return
    _print_nodes(found)
    _print_total(found)


def _print_nodes(found: "Tree") -> None:
    import rich.tree
    from rich.text import Text

    from .tables import console

    class NarrowTree(rich.tree.Tree):
        # Rich has a set of guides for each of its three line styles.
        TREE_GUIDES = [("   ", "│  ", "├─ ", "└─ ")] * 3

    ancestors: list[rich.tree.Tree] = []
    roots = []
    for node in found.nodes:
        is_chosen = node.session_id == found.session_id
        label = Text("  ").join(
            [
                Text(short_id(node.session_id), "bold" if is_chosen else ""),
                Text(one_line(node.title or "(untitled)", 60)),
                Text(_describe(node), "dim"),
            ],
        )
        del ancestors[node.depth :]  # The nodes come depth first.
        if ancestors:
            branch = ancestors[-1].add(label)
        else:
            branch = NarrowTree(label)
            roots.append(branch)
        ancestors.append(branch)
    console(_NO_WRAP_WIDTH).print(*roots)


def _describe(node: "TreeNode") -> str:
    kind = " ".join(part for part in (node.relation, node.agent) if part) or node.origin
    description = f"{one_line(kind, 40)}, {counted(node.message_count, 'message')}"
    if not node.usage_status:
        return description
    description += ", " + _cost(node.cost_usd, node.unpriced_tokens, node.usage_status)
    if node.inclusive_cost_usd != node.cost_usd:
        inclusive = _cost(
            node.inclusive_cost_usd,
            node.inclusive_unpriced_tokens,
            node.inclusive_usage_status,
        )
        description += f" ({inclusive} with subagents)"
    return description


def _cost(amount: float | None, unpriced_tokens: int | None, status: str | None) -> str:
    return dollars(amount, is_partial=bool(unpriced_tokens) or status == "lower_bound")


def _print_total(found: "Tree") -> None:
    gaps = {
        "unpriced token": found.unpriced_tokens,
        "lower-bound session": found.lower_bound_sessions,
        "uncounted session": found.missing_usage_sessions,
    }
    caveats = ", ".join(counted(number, noun) for noun, number in gaps.items() if number)
    cost = dollars(found.cost_usd, is_partial=bool(caveats))
    line = f"\n{counted(len(found.nodes), 'session')}, cost {cost}"
    click.echo(f"{line} ({caveats})" if caveats else line)
