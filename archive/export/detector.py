"""Where the secrets in a text are, by Kingfisher's rules and by the label or the place that a value has.

Only its scanner is used, which opens no connection. Its validator, which would try keys on their providers, is not.
"""

import re
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from pathlib import Path

import kingfisher_sdk

from . import values
from .labels import Span, labelled_secrets
from .places import placed_secrets

_OWN_RULES = Path(__file__).with_name("rules.yml")
VERSION = f"3 {kingfisher_sdk.__version__} {sha256(_OWN_RULES.read_bytes()).hexdigest()[:12]}"

_COLOURS = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
# Most rules want a space or a quote after a key. In prose and in JSON it may be followed by anything.
_PUNCTUATION = b"()[]{}<>,*|&?!#" + bytes(range(128, 256))
_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_SEPARATORS = (b"\\n", b"\\r", b"\\t", b'\\"', b"..", b". ", b".\n", b'."', b": ")
# Some rules only support others, with a host or an account's name. Those with these words match secrets.
_SECRET_PART = re.compile("secret(?!s/)|passphrase|security-token")
_RULE_FAMILY = re.compile(r"^\w+\.(secrets/)?")
_KEY_EDGE = re.compile(rb"PRIVATE KEY(?: BLOCK)?-----")
_KEY_LINES = re.compile(rb"(?s)(?>.{0,100}?[A-Za-z0-9+/=]{40,})+")
_LONGEST_KEY = 16_384


@cache
def _scanner() -> kingfisher_sdk.Scanner:
    return kingfisher_sdk.Scanner(kingfisher_sdk.Rules([_OWN_RULES], confidence="low"))


def without_colours(text: str) -> str:
    """Strip terminal colours, which `grep --color` puts in the middle of a key."""
    return _COLOURS.sub("", text) if "\x1b" in text else text


def find_secrets(text: str) -> list[Span]:
    """Find the secrets, in order and apart from each other."""
    # The scanner would take text with NULs for UTF-16, and report places in its own decoding.
    data = text.encode("utf-8", "replace").replace(b"\0", b" ") + b" "
    loose = data.translate(_TO_SPACES)
    for separator in _SEPARATORS:
        loose = loose.replace(separator, b"  ")
    found = [
        *_matches(data, own=True),
        *_cut_private_keys(data),
        *(_matches(loose, own=False) if loose != data else ()),
    ]
    # The scanner counts bytes, and the result counts characters.
    spans = []
    at = 0
    characters = 0
    for start, end, kind in merged(found):
        first = characters + _characters(data[at:start])
        characters = first + _characters(data[start:end])
        at = end
        spans.append(Span(first, characters, kind))
    return merged([*spans, *labelled_secrets(text), *placed_secrets(text)])


def merged(spans: list[Span]) -> list[Span]:
    """Join the spans that overlap. Each takes the kind that starts first, then the kind that is listed first."""
    apart: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if apart and span.start < apart[-1].end:
            apart[-1] = apart[-1]._replace(end=max(span.end, apart[-1].end))
        else:
            apart.append(span)
    return apart


def _characters(data: bytes) -> int:
    return len(data.translate(None, bytes(range(0x80, 0xC0))))


def _matches(data: bytes, *, own: bool) -> Iterator[Span]:
    findings = _scanner().scan(data)
    for finding in sorted(findings, key=lambda f: (f.confidence != "high", f.rule_id.startswith("threadkeep."))):
        rule = _RULE_FAMILY.sub("", finding.rule_id)
        if finding.rule_id.startswith("threadkeep."):
            is_secret = own and _is_literal(finding.secret, rule)
        elif rule == "generic-credential-uri":
            is_secret = not values.is_placeholder(finding.secret)
        else:
            is_secret = finding.visible or bool(_SECRET_PART.search(rule))
        if is_secret:
            yield Span(finding.location["start_offset"], finding.location["end_offset"], rule.partition(".")[0])


def _is_literal(value: str, rule: str) -> bool:
    if values.is_placeholder(value):
        return False
    return rule in ("url-password", "aws-access-key-id") or values.could_be_key(value, shortest=12)


def _cut_private_keys(data: bytes) -> Iterator[Span]:
    """Find private keys with only one of their two marker lines, as `head` and `tail` show them."""
    for edge in _KEY_EDGE.finditer(data):
        marker = max(data.rfind(b"-----", max(edge.start() - 40, 0), edge.start()), 0)
        if data.startswith(b"-----END", marker):
            if lines := _KEY_LINES.match(data[max(marker - _LONGEST_KEY, 0) : marker][::-1]):
                yield Span(marker - lines.end(), edge.end(), "private-key")
        elif lines := _KEY_LINES.match(data, edge.end(), edge.end() + _LONGEST_KEY):
            yield Span(edge.end(), lines.end(), "private-key")
