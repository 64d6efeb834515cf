"""The evidence command."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from ...archive.ids import SHORT_ID_LENGTH
from .common import command, dim, inert, json_option, local_time, one_line, open_archive, print_json

if TYPE_CHECKING:
    from ...schemas.evidence import Claim, Evidence, Node

_COLOURS = {"supported": "green", "superseded": "yellow", "contradicted": "red", "missing": "red", "unevaluated": None}


@command()
@click.argument("session")
@click.option("--repo", metavar="DIR", help="Look in this repository, not the folder that the session names.")
@click.option("--save", is_flag=True, help="Keep the graph, in place of the session's last one.")
@click.option("--saved", is_flag=True, help="Print the graph that was kept, and look at nothing anew.")
@json_option
def evidence(session: str, repo: str | None, save: bool, saved: bool, as_json: bool) -> None:
    """Set what a session's agents claimed against git and a Beads ledger.

    SESSION may be a Workflow run's id. A claim is linked to an effect only by an exact identifier.
    Nothing is written without --save.
    """
    if saved and (save or repo):
        raise click.UsageError("--saved goes with neither --save nor --repo.")
    archive = open_archive()
    found = archive.saved_evidence(session) if saved else archive.evidence(session, repository=repo, save=save)
    if as_json:
        print_json(found)
        return
    click.echo("\n".join(_tree(found)))
    counts = Counter[str](claim.verdict for claim in found.claims)
    click.echo(f"\nClaims: {', '.join(f'{counts[v]} {v}' for v in _COLOURS if counts[v]) or 'none'}.")
    for source in found.consulted:
        click.echo(dim(f"Read: {inert(source)}"))
    click.echo(dim(f"Saved {local_time(found.saved_at)}." if found.saved_at else "Dry run: --save keeps this."))


def _tree(found: "Evidence") -> Iterator[str]:
    nodes, claims = {node.id: node for node in found.nodes}, {claim.id: claim for claim in found.claims}
    times = {n.id: n.occurred_at for n in found.nodes} | {c.id: c.occurred_at for c in found.claims}
    below = defaultdict(list)
    for edge in found.edges:
        below[edge.source].append(edge.target)
    todo, shown = [(f"run:{found.session_id}", 0)], set()
    while todo:
        name, depth = todo.pop()
        margin = "  " * min(depth, 30)
        if name in claims:
            yield from (margin + line for line in _claim(claims[name], nodes))
            continue
        yield margin + _node(nodes[name])
        if name not in shown:
            shown.add(name)
            in_order = sorted(below[name], key=lambda item: (not times[item], times[item] or 0))
            todo += [(item, depth + 1) for item in reversed(in_order)]


def _node(node: "Node") -> str:
    name = node.id.partition(":")[2]
    short = {"run": name[:SHORT_ID_LENGTH], "commit": name[:SHORT_ID_LENGTH], "issue": name}.get(node.kind)
    heading = click.style(inert(f"{node.kind} {short}" if short else node.kind), fg="cyan")
    return f"{heading}  {one_line(node.label, 80)}" + (dim(f" ({one_line(node.state, 30)})") if node.state else "")


def _claim(claim: "Claim", nodes: dict[str, "Node"]) -> Iterator[str]:
    verdict = click.style(f"[{claim.verdict}]", fg=_COLOURS[claim.verdict], dim=claim.verdict == "unevaluated")
    if claim.kind == "report":
        yield f"{verdict} reported: {one_line(claim.statement, 100)}"
        return
    yield f"{verdict} {one_line(claim.statement, 100)}  {dim(one_line(claim.reason, 200))}"
    if claim.effect:
        yield f"  → {_node(nodes[claim.effect])}"
