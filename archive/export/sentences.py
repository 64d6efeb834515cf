"""Secrets that stand further from their label: later in a sentence, a line of code or an element, or before it.

The link is looser than those in labels.py, so the value itself must look like a password or a key.
"""

import re

from . import values

_REACH = 160
_PIECES = re.compile(r"""(?:(?!\\[nrt"']|\*\*)[^\s"'`<>|│,;()\[\]{}“”\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef])+""")
_SENTENCE_END = re.compile(r"(?<=[a-z)`])[.?!] +[A-Z]|\n|\\n")
# Between a label and a value, these say that the value is something else.
_OTHER_THING = re.compile(
    r"(?i)(?<![a-z])(?:ids?|uuid|guid|hash\w*|sha\d*|md5|commits?|fingerprint|digest|checksum|files?|path|branch"
    r"|session|request|version|line|named|called|user(?:name)?|e?mail|error|class(?:name)?|import|from)\W*"
    r"(?:is|was|are)?\W*$"
)
# What may stand just before the value.
_LEAD = re.compile(
    r"""(?i)(?:(?:\b(?:is|are|was|were|be|to|now|still|just|lautet|ist|est|es)|'s|[:=→]|--value)"""
    r"""\s+["'`*]{0,2}|[は是为]\s*)$"""
)
_STRING_LEAD = re.compile(
    r"""(?:[=({]|-string|\bor|\|\||\?\?|=>)\s*[@bN]?\\?["'`]$|^\w*\\?["']?\]? ?[:=] ?\[\\?["']$""",
)
# A name in one field, and its value in a later one.
_VALUE_FIELD = re.compile(
    r"""(?is)\w{0,12}\\?["']?(?:[^\n<>]{0,60}|\s*[,{]?\s*(?:\n[^\n]{0,60}){0,2}?\n\s*)"""
    r"""\\?["']?\b(?:value|default|content)\\?["']? *[:=] *\\?["']?"""
    r"""|</(?:key|dt|th|td|label|name)>\s*<(?:string|dd|td|value|code)>|s?:[ \t]*\n\s*- ["']?"""
)
_BEFORE_LABEL = re.compile(
    r"""(?i)\b(?:use|using|type|enter|try|with|to|paste|put) ["'`*]{0,2}(?P<value>[^\s"'`*]{6,128})["'`*]{0,2} """
    r"""(?:\(|(?:as|for|at|when|in|into|if) (?:[a-z]+ ){0,4})(?:the |my |your )?(?:\w+[ _-])?$"""
)


def later_value(text: str, label_end: int, *, is_password: bool) -> tuple[int, int] | None:
    """Find the value that the rest of the label's sentence, statement or element gives."""
    field = _VALUE_FIELD.match(text, label_end, label_end + 2 * _REACH)
    piece = _PIECES.match(text, field.end()) if field else None
    if piece and _fits(piece[0], is_password):
        return piece.span()
    limit = min(label_end + _REACH, len(text))
    stop = _SENTENCE_END.search(text, label_end, limit)
    limit = stop.start() + 1 if stop else limit
    for piece in _PIECES.finditer(text, label_end, limit + _REACH):
        if piece.start() >= limit:
            break
        value = piece[0].rstrip(".?:\\")
        if not _fits(value, is_password):
            continue
        between = text[label_end : piece.start()]
        is_call = text.startswith("(", piece.end())
        if is_call or _OTHER_THING.search(between):
            continue
        is_string = _STRING_LEAD.search(between) and text[piece.end() : piece.end() + 1] in "\"'`\\"
        if is_string or _LEAD.search(between):
            return piece.start(), piece.start() + len(value)
    return None


def earlier_value(text: str, label_start: int, *, is_password: bool) -> tuple[int, int] | None:
    """Find the value in a sentence such as "use … for the password"."""
    found = _BEFORE_LABEL.search(text, max(label_start - _REACH, 0), label_start)
    return found.span("value") if found and _fits(found["value"], is_password) else None


def _fits(value: str, is_password: bool) -> bool:
    return values.looks_like_key(value) or (is_password and values.looks_like_password(value))
