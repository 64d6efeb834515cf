"""Chats that an export gives as a tree of messages."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from ...schemas.records import ROOT


def in_reading_order(
    parents: Mapping[str, str | None], times: Mapping[str, int | None], leaf: str | None
) -> Iterator[tuple[str, str | None, int]]:
    """Yield each node with its parent and its depth, depth first.

    Among siblings the older comes first, and the one that leads to `leaf` last.
    A node whose parent is missing, or that closes a cycle, comes with None.
    """

    def time_of(node: str) -> int:
        return times.get(node) or 0

    main_path: set[str] = set()
    while leaf is not None and leaf in parents and leaf not in main_path:
        main_path.add(leaf)
        leaf = parents[leaf]
    nodes = sorted(parents, key=lambda node: (node in main_path, time_of(node), node))
    children = defaultdict(list)
    for node in reversed(nodes):  # The stack below turns them round again.
        children[parents[node]].append(node)
    roots = sorted((node for node in nodes if parents[node] not in parents), key=time_of)
    visited = set()
    for root in (*roots, *nodes):  # No root leads to the nodes of a cycle.
        stack = [(root, 1)]
        while stack:
            node, depth = stack.pop()
            if node in visited:
                continue
            visited.add(node)
            parent = None if node == root else parents[node]
            yield node, parent, depth
            stack += [(child, depth + 1) for child in children[node]]


def without_parent(named: str | None) -> str | None:
    """Return the `parent` for a node that came with None: it starts the chat, unless it names a node that is lost."""
    return None if named else ROOT


def newest_leaf(parents: Mapping[str, str | None], times: Mapping[str, int | None]) -> str | None:
    """Find the newest node without children. Of several with one time, the last is taken."""
    with_children = set(parents.values())
    leaves = [node for node in parents if node not in with_children] or list(parents)
    return max(reversed(leaves), key=lambda node: times.get(node) or 0, default=None)
