"""Secrets that are known by their place: in a program's arguments, a SQL statement, a URL or a cookie."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ahocorasick_rs import AhoCorasick

from . import values
from .labels import NAMED_SECRET, PASSWORD, Span, in_lower_case, labelled_secrets

# The value: quoted, or up to the next space.
_VALUE = (
    r"""(?:\\?'(?P<single>[^'\n]{1,200}?)\\?'|\\?"(?P<double>[^"\n]{1,200}?)\\?"|"""
    r"""(?P<bare>[^\s"'`;|\\-][^\s"'`;|\\]{0,200}))"""
)
_STRING = r"""(?:N?'(?P<single>[^'\n]{1,200})'|\\?"(?P<double>[^"\n]{1,200}?)\\?")"""
_ARGUMENTS = r"(?:[^\n|;&]|\\\n){0,200}?"
_COOKIE = re.compile(r"(?P<name>[\w.$-]{1,60})=(?P<value>[^\s;\"'`\\]{16,})")
_TRACKING_COOKIE = re.compile(r"_(?:ga|gid|gcl|fbp|hj|_utm)")
_INSERT = re.compile(r"(?is)insert\s+into\s+\S+\s*\((?P<columns>[^()]{1,600})\)\s*values\s*(?=\()")
_ROW = re.compile(r"""[\s,]*\(((?:'[^']*'|"[^"]*"|\([^()]*\)|[^()'"])*+)\)""")
_CELL = re.compile(r"""(?:'[^']*'|"[^"]*"|\([^()]*\)|[^,'"])++""")


@dataclass(frozen=True, eq=False)
class Place:
    hints: tuple[str, ...]  # The pattern is tried only near one of these, in lower case.
    pattern: re.Pattern[str]
    kind: str
    fits: Callable[[str, bool], bool]


def _literal(value: str, quoted: bool) -> bool:
    return values.is_literal_password(value, quoted=quoted) and not value.isdigit()


def _likely(value: str, _: bool) -> bool:
    return values.could_be_password(value)


def _key(value: str, _: bool) -> bool:
    return values.could_be_key(value) and not values.is_placeholder(value)


def _place(hints: str, pattern: str, fits: Callable[[str, bool], bool] = _literal, kind: str = PASSWORD) -> Place:
    return Place(tuple(hints.split(",")), re.compile(pattern), kind, fits)


def _option(programs: str, option: str) -> Place:
    """An option that gives these programs a password."""
    return _place(programs, rf"\b(?:{programs.replace(',', '|')})\w*\b{_ARGUMENTS} {option}{_VALUE}")


_PLACES = (
    _option("mysql,mariadb,7z,unrar", "-p"),
    _option("sshpass,mongo,cqlsh,smbmap,crackmapexec", "-p ?"),
    _option("sqlcmd,osql,zip,mosquitto_,ipmitool", "-P ?"),
    _option("redis-cli,valkey-cli", "-a "),
    _option("ldapsearch,ldapadd,ldapmodify,ldapdelete,ldapwhoami", "-w "),
    _place(" login", rf"\b\w+ login\b{_ARGUMENTS} -p ?{_VALUE}"),
    _place(" login", rf"\b\w+ login (?:--?[\w-]+ )*{_VALUE}", _key, NAMED_SECRET),
    _place(
        "curl,http ,smbclient",
        r"""\s(?:-[uUa]|--user|--proxy-user|--auth)[ =]?["']?[\w.@+-]{1,80}[:%](?P<bare>[^\s"'`\\]{4,200})""",
        _likely,
    ),
    _place("htpasswd", rf"\bhtpasswd -\w*b\w* (?:\S+ ){{1,2}}{_VALUE}(?=\s*$|\s*[\n>|;&])"),
    _place("chpasswd", r"""[\w-]:(?P<bare>[^\s"']{4,200})["']? *\| *(?:sudo )?chpasswd"""),
    _place(
        "-stdin,sudo -s,--with-token",
        rf"\b(?:echo|printf) (?:-n )?{_VALUE} *\|{_ARGUMENTS}(?:-stdin|sudo -S|--with-token)",
    ),
    _place("secret set", rf"\bsecret set\b{_ARGUMENTS} (?:--body|--value|-b)[ =]{_VALUE}", _likely),
    _place("-securestring", rf"ConvertTo-SecureString (?:-String )?{_STRING}"),
    _place("identified ", rf"(?i)\bidentified (?:with \w+ )?by {_STRING}"),
    _place("identified by", r"(?i:\bidentified by) (?P<bare>[\w#$!@]{4,200})", _likely),
    _place("password", rf"(?:\bPASSWORD|(?i:\b(?:with|login|encrypted) password)) {_STRING}"),
    _place("pragma key,pragma rekey", rf"(?i)\bpragma (?:re)?key *= *{_STRING}"),
    _place(
        "auth(,auth=(,auth = (,login(,credential(",
        rf"""(?i:auth ?= ?|auth|login|credential)\( ?["'][^"'\n]{{1,80}}["'], ?{_STRING}""",
        _likely,
    ),
    _place("://", r"""://(?P<bare>[\w-]{20,200})(?::x-oauth-basic)?@[A-Za-z0-9]""", _key, NAMED_SECRET),
    _place(":5432:", r"(?m)^[\w.*-]+:5432:[\w*-]+:[\w*-]+:(?P<bare>\S{4,200})$", _likely),
    _place("\ttrue\t,\tfalse\t", r"\t(?:TRUE|FALSE)\t\d+\t[^\t\n]+\t(?P<bare>\S{16,})", _key, "cookie"),
    _place(
        "sessionid=,session_id=,sessid=,_sid=,.sid=,_session=",
        r"""(?i)(?:session_?id|sessid|[._]sid|_session)=(?P<bare>[\w%.+/-]{16,})""",
        lambda value, quoted: _key(value, quoted) and not values.UUID.fullmatch(value),
        "cookie",
    ),
)


_HINTS = [(hint, place) for place in _PLACES for hint in place.hints]
_HINT_FINDER = AhoCorasick([hint for hint, _ in _HINTS])
_AROUND_HINT = 500


def placed_secrets(text: str) -> Iterator[Span]:
    lowered = in_lower_case(text)
    searched_until: dict[Place, int] = {}
    for number, start, _ in _HINT_FINDER.find_matches_as_indexes(lowered, overlapping=True):
        place = _HINTS[number][1]
        if start + _AROUND_HINT <= searched_until.get(place, 0):
            continue
        line_start = max(text.rfind("\n", max(start - _AROUND_HINT, 0), start) + 1, start - _AROUND_HINT)
        searched_until[place] = end = start + 2 * _AROUND_HINT
        for found in place.pattern.finditer(text, line_start, end):
            group = found.lastgroup or 0
            if found.end() < end and place.fits(found[group], group != "bare"):
                yield Span(*found.span(group), place.kind)
    if "cookie" in lowered or " -b " in text:
        yield from _cookies(text)
    if "insert" in lowered:
        yield from _inserted(text)


def _cookies(text: str) -> Iterator[Span]:
    for header in re.finditer(
        r"""(?i)(?:cookies?\\?["'*]{0,2} ?[:=]|--cookie |curl [^\n]{0,200}?-b )([^\n]{1,8000})""", text
    ):
        for cookie in _COOKIE.finditer(text, *header.span(1)):
            if not _TRACKING_COOKIE.match(cookie["name"]) and _key(cookie["value"], False):
                yield Span(*cookie.span("value"), "cookie")


def _inserted(text: str) -> Iterator[Span]:
    """Each value of an INSERT is judged as if it were assigned to its column."""
    for statement in _INSERT.finditer(text):
        columns = [column.strip(' \t\r\n"`[]') for column in statement["columns"].split(",")]
        at = statement.end()
        while row := _ROW.match(text, at, at + 10_000):
            at = row.end()
            for column, cell in zip(columns, _CELL.finditer(text, *row.span(1)), strict=False):
                lead = f"{column} ="
                for start, end, kind in labelled_secrets(lead + cell[0]):
                    yield Span(cell.start() + start - len(lead), cell.start() + end - len(lead), kind)
