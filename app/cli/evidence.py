"""The evidence command."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from .common import command, dim, inert, json_option, local_time, open_archive, print_json
from .wording import one_line, short_id

if TYPE_CHECKING:
    from ...schemas.evidence import Claim, Evidence, Node

_COLOURS = {
    "supported": "green",
    "superseded": "yellow",
    "contradicted": "red",
    "missing": "red",
    "unevaluated": None,
}
_DEEPEST_INDENT = 30


@command()
@click.argument("session")
@click.option(
    "--repo",
    metavar="DIR",
    help="Look in this repository, not the folder that the session names.",
)
@click.option("--save", is_flag=True, help="Keep the graph, in place of the session's last one.")
@click.option(
    "--saved",
    is_flag=True,
    help="Print the graph that was kept, and look at nothing anew.",
)
@json_option
def evidence(session: str, repo: str | None, save: bool, saved: bool, as_json: bool) -> None:
    """Check what a session's agents claimed against git and a Beads ledger.

    SESSION may be a Workflow run's id. A claim is linked to an effect only by an exact identifier.
    Nothing is written without --save.
    """
    if saved and (save or repo):
        raise click.UsageError("--saved cannot be used with --save or --repo.")
    archive = open_archive()
    found = archive.saved_evidence(session) if saved else archive.evidence(session, repository=repo, save=save)
    if as_json:
        print_json(found)
        return
    click.echo("\n".join(_graph_lines(found)))
    counts = Counter[str](claim.verdict for claim in found.claims)
    verdicts = ", ".join(f"{counts[verdict]} {verdict}" for verdict in _COLOURS if counts[verdict])
    click.echo(f"\nClaims: {verdicts or 'none'}.")
    for source in found.consulted:
        click.echo(dim(f"Read: {inert(source)}"))
    if found.saved_at:
        click.echo(dim(f"Saved {local_time(found.saved_at)}."))
    else:
        click.echo(dim("Dry run: --save keeps this."))


def _graph_lines(found: "Evidence") -> Iterator[str]:
    """Yield the graph as an outline, with each node's children in order of time."""
    nodes = {node.id: node for node in found.nodes}
    claims = {claim.id: claim for claim in found.claims}
    times = {node.id: node.occurred_at for node in found.nodes}
    times |= {claim.id: claim.occurred_at for claim in found.claims}
    children = defaultdict(list)
    for edge in found.edges:
        children[edge.source].append(edge.target)

    def undated_last(item: str) -> tuple[bool, Any]:
        return (times[item] is None, times[item] or 0)

    stack = [(f"run:{found.session_id}", 0)]
    expanded = set()
    while stack:
        name, depth = stack.pop()
        margin = "  " * min(depth, _DEEPEST_INDENT)
        if name in claims:
            for line in _claim_lines(claims[name], nodes):
                yield margin + line
            continue
        yield margin + _node_line(nodes[name])
        if name not in expanded:
            expanded.add(name)
            in_order = sorted(children[name], key=undated_last)
            stack += [(child, depth + 1) for child in reversed(in_order)]


def _node_line(node: "Node") -> str:
    _, _, name = node.id.partition(":")
    heading: str = node.kind
    if name and node.kind in ("run", "commit"):
        heading += f" {short_id(name)}"
    elif name and node.kind == "issue":
        heading += f" {name}"
    line = f"{click.style(inert(heading), fg='cyan')}  {one_line(node.label, 80)}"
    if node.state:
        line += dim(f" ({one_line(node.state, 30)})")
    return line


def _claim_lines(claim: "Claim", nodes: dict[str, "Node"]) -> Iterator[str]:
    is_unevaluated = claim.verdict == "unevaluated"
    verdict = click.style(f"[{claim.verdict}]", fg=_COLOURS[claim.verdict], dim=is_unevaluated)
    statement = one_line(claim.statement, 100)
    if claim.kind == "report":
        yield f"{verdict} reported: {statement}"
        return
    yield f"{verdict} {statement}  {dim(one_line(claim.reason, 200))}"
    if claim.effect:
        yield f"  → {_node_line(nodes[claim.effect])}"
