"""Chats that an export gives as a tree of messages."""

from collections import defaultdict
from collections.abc import Iterator, Mapping


def in_reading_order(
    parents: Mapping[str, str | None], times: Mapping[str, int | None], leaf: str | None
) -> Iterator[tuple[str, str | None, int]]:
    """Each node with its parent and its depth, depth first; among siblings the older first, and the way to `leaf` last.

    A node whose parent is missing, or that closes a cycle, comes with None.
    """
    main: set[str] = set()
    while leaf is not None and leaf in parents and leaf not in main:
        main.add(leaf)
        leaf = parents[leaf]
    nodes = sorted(parents, key=lambda node: (node in main, times.get(node) or 0, node))
    children = defaultdict(list)
    for node in reversed(nodes):
        children[parents[node]].append(node)
    visited = set()
    roots = sorted((node for node in nodes if parents[node] not in parents), key=lambda node: times.get(node) or 0)
    for root in (*roots, *nodes):
        todo = [(root, 1)]
        while todo:
            node, depth = todo.pop()
            if node not in visited:
                visited.add(node)
                yield node, None if node == root else parents[node], depth
                todo += [(child, depth + 1) for child in children[node]]


def newest_leaf(parents: Mapping[str, str | None], times: Mapping[str, int | None]) -> str | None:
    inner = set(parents.values())
    leaves = [node for node in parents if node not in inner] or list(parents)
    return max(reversed(leaves), key=lambda node: times.get(node) or 0, default=None)
