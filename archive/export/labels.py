"""Secrets that have no shape of their own, and are known by a label beside them: in code, Markdown, tables or prose."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick, MatchKind

from . import columns, sentences, values

PASSWORD = "password"
NAMED_SECRET = "named-secret"


class Span(NamedTuple):
    start: int
    end: int
    kind: str


_PASSWORD_WORDS = (
    "password|passwd|passphrase|passcode|passwort|kennwort|wachtwoord|contraseña|senha|mot de passe|hasło|пароль"
    "|密码|密碼|パスワード|비밀번호|clave|parola"
    "|pass|pwd|pw|psk|credentials|credential|creds|bindpw|rootpw|wifi key|wi-fi key"
)
_KEY_WORDS = (
    "secret|token|key|keybase|key_base|bearer|authorization|auth|signature|sig|appid|密钥|令牌"
    "|_pat|_salt|recovery code|backup code"
)
# It finds where a label may start many times faster than the regex does.
_WORD_FINDER = AhoCorasick(f"{_PASSWORD_WORDS}|{_KEY_WORDS}".split("|"), MatchKind.LeftmostLongest)
# It ends the name that it is in, give or take a qualifier: `token_id` and `password_hash` label no secret.
_LABEL = re.compile(
    rf"(?:(?P<password>{_PASSWORD_WORDS})|{_KEY_WORDS})s?"
    r"(?:[_-](?:value|plain|text|string|prod|production|staging|dev|live|new|old|v?\d+))?"
    r"(?![a-z0-9]|[_-][a-z0-9])"
)
_NAME_BEFORE = re.compile(r"[\w-]{0,40}[ ]?$", re.ASCII)
_SHORT_LABELS = ("pass", "pw", "psk", "key", "auth", "sig")
_VAGUE_LABELS = (*_SHORT_LABELS, "keys", "sigs", "auths", "signature", "signatures", "bearer")
_COMPOUND = re.compile(r"(?:api|app|access|secret|private|license|auth|master|require|store|key|db|user|admin|root)$")
_PRODUCT = re.compile(r"(?<![a-z0-9])1$")  # 1Password.
_NOT_SECRET = re.compile(
    r"(?:public|pub|publishable|cache|primary|foreign|sort|partition|row|object|s3|storage|idempotency|dedupe?|lookup|"
    r"unique|query|page|next|continuation|cursor|sync|host|site|data|issue|project|file|session_?id|cancel\w*|thought|"
    r"function|method|first|second|third|single|one|two|tests?|all|should|will|checks?)[ _-]?$"
)
_QUALIFIED = re.compile(
    r"(?:api|app|access|account|secret|private|signing|encryption|master|license|subscription|client|service|auth)"
    r"[ _-]?$"
)
_QUOTE = r"""\\{0,3}["'`]|[“‘]"""
_ASSIGNMENT = re.compile(
    rf"""(?:{_QUOTE})?[\]*_]{{0,2}}[ \t]{{0,8}}(?:[:?]=|=>|=(?!=)|[:：](?!:)|\((?=["'])|>)[*_]{{0,2}}[ \t]{{0,8}}"""
)
_QUOTED = re.compile(r"""[NbBrRu]?(\\{0,3}["'`])(?P<value>[^\n]{1,200}?)\1|[“‘](?P<curly>[^\n”’]{1,200})[”’]""")
_BARE = re.compile(r"""(?:(?!\\[nrt"]|&[\w-]+=|\*\*|</)[^\s"'`<>|│,;，。])+""")
# A value, in prose or in markup. Tags and a fence's language are passed over.
_TOKEN = re.compile(
    r"""</?\w+[^<>\n]{0,30}>|```\w*|\\[nt]"""
    r"""|(?P<value>(?:(?!\\[nrt"]|&[\w-]+=|\*\*)[^\s"'`<>|│,;()“”，。：])+)"""
)
_REACH = 90  # Characters after a label in which its value may start.
_MOST_WORDS = 7
_WORD_FOLLOWS = re.compile(r" [a-z]")
# Between a label and its value, these say that the value is something else.
_OTHER_THING = re.compile(
    r"(?i)ids?|uuid|guid|hash\w*|sha\w*|md5|commits?|fingerprint|digest|checksum|files?|path|branch|session|"
    r"request|run|job|version|line|named?|called|field|column|user(?:name)?|e?mail|error|at|in|from|on|or|but|if|via"
)
_SAYS_IS = re.compile(r"(?i)is|was|be|now|to|by|=+|:|[—–→-]+>?|ist|es|est|是|为")
_LABEL_AFTER = re.compile(r"""["'`*]{0,2} (?:is|as|was) (?:my|the|your|our|a) (?:\w+ ){0,2}$""")


def in_lower_case(text: str) -> str:
    """Lower the text, at the same length. A few letters would grow, and move every place after them."""
    lowered = text.lower()
    return lowered if len(lowered) == len(text) else "".join(character.lower()[0] for character in text)


def labelled_secrets(text: str) -> Iterator[Span]:
    lowered = in_lower_case(text)
    starts = (start for _, start, _ in _WORD_FINDER.find_matches_as_indexes(lowered))
    for label in filter(None, (_LABEL.match(lowered, start) for start in starts)):
        name = _name_before(text, lowered, label)
        if name is None:
            continue
        kind = PASSWORD if label["password"] else NAMED_SECRET
        # The word "key" alone is common in code, beside hashes and ids.
        is_vague = label[0] in _VAGUE_LABELS and not _QUALIFIED.search(name)
        is_vague = is_vague and not (text[label.start() : label.end()].isupper() and name.endswith("_"))
        found = _assigned(text, label, kind, is_vague)
        found = found or _nearby(text, label, kind, is_vague)
        found = found or _before(text, label, kind)
        if not found and not is_vague:
            found = _further_away(text, label, kind)
        if found:
            yield found
        if not is_vague or label[0] == "pass":
            for start, end in columns.cells_under(text, *label.span()):
                if " " not in text[start:end] and _fits(text[start:end], kind, is_vague):
                    yield Span(start, end, kind)


def _name_before(text: str, lowered: str, label: re.Match[str]) -> str | None:
    """Return the rest of the name that the label ends, or the word before it. None if it labels no secret."""
    start = label.start()
    found = _NAME_BEFORE.search(lowered, max(start - 41, 0), start)
    name = found[0] if found else ""
    in_a_word = name[-1:].isalpha() and not (text[start].isupper() and text[start - 1].islower())
    is_escaped = in_a_word and text[start - 2 : start] in ("\\n", "\\t")
    if in_a_word and not is_escaped and label[0] in _SHORT_LABELS and not _COMPOUND.search(name):
        return None
    if label[0] == "password" and _PRODUCT.search(name):
        return None
    if label[0] == "pwd" and text[start : label.end() + 2] in ("PWD=/", "pwd\n/"):
        return None
    is_prose = name.endswith(" ") and label[0] not in _SHORT_LABELS
    return None if not is_prose and _NOT_SECRET.search(name) else name


def _fits(value: str, kind: str, is_vague: bool) -> bool:
    if kind == PASSWORD:
        return values.could_be_password(value) and not _is_prose(value, kind, is_vague)
    if _is_prose(value, kind, is_vague):
        return False
    if is_vague and (values.UUID.fullmatch(value) or len(value) < 20):
        return False
    return values.could_be_key(value) and not values.is_placeholder(value)


def _assigned(text: str, label: re.Match[str], kind: str, is_vague: bool) -> Span | None:
    """Find the value of `name = value`, in any syntax."""
    operator = _ASSIGNMENT.match(text, label.end())
    if operator is None:
        return None
    quoted = _QUOTED.match(text, operator.end())
    group = quoted.lastgroup if quoted else None
    found = quoted or _BARE.match(text, operator.end())
    if found is None:
        return None
    start, end = found.span(group or 0)
    if text.startswith("base64:", start):
        start += len("base64:")
    value = text[start:end] if quoted else _trimmed(text[start:end])
    # An environment variable, an option or a connection string, where a bare word is no name of a variable.
    is_setting = operator[0] == "=" and (text[label.start()].isupper() or text[label.start() - 1] in "-.")
    is_setting = is_setting or (text[label.start() : label.end()].isupper() and operator[0].strip() == ":")
    if kind == PASSWORD and not is_vague and not label[0].startswith("cred") and (quoted or is_setting):
        is_sentence = " " in value and (value[0].isupper() or re.search(r"(?i)pass|[^\w !-]", value))
        fits = not is_sentence and values.is_literal_password(value, quoted=bool(quoted))
    elif label[0].startswith("secret") or _secret_key(text, label):
        fits = values.could_be_password(value) and not re.fullmatch(r"[a-z0-9]+(?:[-/][a-z0-9]+)+", value)
        fits = fits or _fits(value, kind, is_vague)
    else:
        fits = _fits(value, kind, is_vague)
        is_sure = not is_vague and (quoted or is_setting)
        fits = fits or bool(is_sure and not values.is_placeholder(value) and values.could_be_key(value, shortest=11))
    return Span(start, start + len(value), kind) if fits else None


def _secret_key(text: str, label: re.Match[str]) -> bool:
    return text[max(label.start() - 7, 0) : label.start()].lower().rstrip("_- ").endswith("secret")


def _trimmed(value: str) -> str:
    """Return the value without the end of the sentence or the brackets around it."""
    value = value.rstrip(".?:\\")
    return value.rstrip(")]}") if not re.search(r"[(\[{]", value) else value


def _nearby(text: str, label: re.Match[str], kind: str, is_vague: bool) -> Span | None:
    """Find the first value in the words that follow, or alone on the next line."""
    words = 0
    is_announced = False  # The last word was "is", "to" or the like.
    at = label.end()
    for token in _TOKEN.finditer(text, label.end(), label.end() + _REACH + 400):
        word = token["value"]
        if token.start() > label.end() + _REACH or words > _MOST_WORDS:
            break
        if word is None:
            continue
        gap = text[at : token.start()]
        if "\n" in gap and not _stands_alone(text, token, is_announced or not words):
            break
        is_pair = not words and not is_vague and not label[0].startswith("cred")  # ("name", "value")
        if ("," in gap and not (is_pair and re.fullmatch(r"""["'], ?["']""", gap))) or (words and "|" in gap):
            break
        at = token.end()
        start = token.start() + len(word) - len(word.lstrip(":=*"))
        value = _trimmed(text[start : token.end()].rstrip("*"))
        if label[0].startswith("cred") and ":" in value:  # user:password
            start += value.index(":") + 1
            value = value.partition(":")[2]
        phrase = _QUOTED.match(text, token.start() - 1) if is_announced and kind == PASSWORD and not is_vague else None
        if phrase and phrase["value"] and values.is_literal_password(phrase["value"], quoted=True) and " " in phrase[0]:
            return Span(*phrase.span("value"), kind)
        is_close = (
            is_announced or not words or (kind != PASSWORD and not values.is_hex(value)) or label[0].startswith("cred")
        )
        is_apart = words or gap or start > token.start()
        opens_sentence = "|" in gap and _WORD_FOLLOWS.match(text, token.end())  # In a table's next cell.
        if is_close and is_apart and not opens_sentence and _fits(value, kind, is_vague):
            return Span(start, start + len(value), kind)
        if word.endswith(".") and not word.endswith("..."):
            break
        if not value or _SAYS_IS.fullmatch(value):
            is_announced = True
            continue
        if value.lower() in ("value", "val"):
            continue
        is_for = words and text[label.end() : token.start()].split()[:1] in (["for"], ["of"])
        if not re.fullmatch(r"[\w/'-]+", value) or (_OTHER_THING.fullmatch(value) and not is_for):
            break
        words += 1
        is_announced = word.endswith(":") or text[token.end() : token.end() + 2] == "):"
    return None


def _is_prose(value: str, kind: str, is_vague: bool) -> bool:
    """Whether a value could well follow "pass" as a verb, or "key" as that of a cache."""
    if not is_vague:
        return False
    if kind == PASSWORD:
        return value.isalpha() or "/" in value or values.is_hex(value)
    return len(re.findall(r"(?:^|[-.])[a-z]{3,}(?=[-.])", value)) > 1


def _stands_alone(text: str, token: re.Match[str], is_expected: bool) -> bool:
    """Whether the token is all of its line, or is that line's `value:`."""
    line_end = text.find("\n", token.end())
    line = text[text.rfind("\n", 0, token.start()) + 1 : line_end if line_end >= 0 else len(text)]
    return is_expected and (line.strip(" \t\r`*\"'>") == token[0] or token[0] == "value:")


def _before(text: str, label: re.Match[str], kind: str) -> Span | None:
    """Find the value in "… is my API key"."""
    window = max(label.start() - 40, 0)
    link = _LABEL_AFTER.search(text, window, label.start())
    if link is None:
        return None
    value = re.split(r"""[\s"'`*]""", text[max(link.start() - 200, 0) : link.start()])[-1]
    return Span(link.start() - len(value), link.start(), kind) if _fits(value, kind, False) else None


def _further_away(text: str, label: re.Match[str], kind: str) -> Span | None:
    # What is called a secret may be a key or a password.
    is_password = kind == PASSWORD or label[0].startswith("secret")
    place = sentences.later_value(text, label.end(), is_password=is_password)
    place = place or sentences.earlier_value(text, label.start(), is_password=is_password)
    return Span(*place, kind) if place else None
