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
_QUOTES = r"""["'`*]{0,2}"""
_IN_PROSE = r"""(?P<bare>[^\s"'`*,;()<>|]{5,200}[^\s"'`*,;()<>|.?:])"""
_PASSWORD_BEFORE_HOST = r"""(?P<bare>[^\s"']{4,200}?)(?=@[\w.:/-]+(?![^\s"'])|[\s"']|$)"""
_ONE_ARGUMENT = r"(?:[^,(){}\n]{1,120}|\{[^{}\n]{0,200}\}),\s*"
_USER_FIRST = r"""["'][^"'\n]{1,80}["'],\s*"""
_COOKIE = re.compile(r"(?P<name>[\w.$-]{1,60})(?:=|\\?[\"']: ?\\?[\"'])(?P<value>[^\s;\"'`\\]{16,})")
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


def _distinct(value: str, _: bool) -> bool:
    return values.looks_like_password(value) or values.looks_like_key(value)


def _key(value: str, _: bool) -> bool:
    return values.could_be_key(value) and not values.is_placeholder(value)


def _place(hints: str, pattern: str, fits: Callable[[str, bool], bool] = _literal, kind: str = PASSWORD) -> Place:
    return Place(tuple(hints.split(",")), re.compile(pattern), kind, fits)


def _any_of(hints: str) -> str:
    return "|".join(re.escape(hint.strip()) for hint in hints.split(","))


def _argument(commands: str, after: int) -> Place:
    """Describe commands that take a password as a plain argument, after this many others."""
    return _place(commands, rf"(?<![\w-])(?:{_any_of(commands)}) (?:-\w+ )*(?:\S+ ){{{after}}}{_VALUE}", _distinct)


def _call(functions: str, arguments: str) -> Place:
    """Describe functions that take a password as a string, after these `arguments`."""
    return _place(functions, rf"(?i:{_any_of(functions)})\w*\(\s*{arguments}b?{_STRING}", _distinct)


def _option(programs: str, option: str) -> Place:
    """Describe an option that gives these programs a password."""
    return _place(programs, rf"\b(?:{_any_of(programs)})\w*\b{_ARGUMENTS} {option}{_VALUE}")


_PLACES = (
    _option("mysql,mariadb,7z,unrar,rar ", "-h?p"),
    _option("sshpass,mongo,cqlsh,smbmap,crackmapexec,unlock-keychain,create-keychain", "-p ?"),
    _option("sqlcmd,osql,isql,bcp ,zip,unzip,mosquitto_,ipmitool", "-P ?"),
    _option("redis-cli,valkey-cli", "-a "),
    _option("ldapsearch,ldapadd,ldapmodify,ldapdelete,ldapwhoami", "-w "),
    _option("add-generic-password,add-internet-password", "-w "),
    _option("ssh-keygen", "-[NP] "),
    _option("openssl enc,openssl aes", "-k "),
    _option("snmpwalk,snmpget,snmpset", "-[AX] "),
    _option("schtasks,xfreerdp", "/(?:rp |p:)"),
    # Whatever the program, -p after a user's name is a password or a port.
    _place(" -u ,--user", rf" (?:-[uU]|--user(?:name)?)[ =]\S+{_ARGUMENTS} -[pPw] ?{_VALUE}", _distinct),
    _place("nuget push", rf"\bnuget push\b{_ARGUMENTS} -k {_VALUE}", _distinct, NAMED_SECRET),
    _argument("openssl passwd,operator unseal,enable secret,enable password", after=0),
    _argument("net user,add_user,change_password,wpa_passphrase,sp_addlogin", after=1),
    _argument("-setairportnetwork,mosquitto_passwd", after=2),
    _argument("mc alias set,mc config host add", after=3),
    _place("net use ", rf"(?i)\bnet use {_ARGUMENTS}/user:\S+ {_VALUE}", _distinct),
    _place("http-basic.", rf"\bhttp-basic\.\S+ \S+ {_VALUE}", _distinct),
    _place("auth ", rf"(?m)(?:^|> )(?:AUTH|masterauth) (?:\w+ )?{_VALUE}\s*$", _distinct),
    _place("acl setuser", rf"(?i)\bacl setuser {_ARGUMENTS} >{_VALUE}", _distinct),
    _place("<<<", rf"(?:sudo -S|-stdin|--with-token){_ARGUMENTS}<<< ?{_VALUE}"),
    _place(
        "sqlplus,expdp,impdp,rman ,oracle:thin:,_auth=",
        rf"(?:\b(?:sqlplus|expdp|impdp|rman) (?:\S+ )??|oracle:thin:|_AUTH=)[\"']?\w+/{_PASSWORD_BEFORE_HOST}",
        _distinct,
    ),
    _place("@tcp(,@unix(", r"""\w:(?P<bare>[^\s:"']{4,200})@(?:tcp|unix)\("""),
    # A user and a password in prose, as in "log in with admin / …".
    _place(
        "log in,login,log on,logon,logged in,sign in,sign-in,signed in,cred,account,/pass,/ pass",
        r"(?i)(?:\b(?:log(?:ged)? ?[io]n|sign(?:ed)?[ -]in|credentials?|creds|account)|/ ?pass(?:word)?)\b"
        rf"[*:]*(?: [a-z]+[*:]*){{0,6}}? {_QUOTES}[\w.@+-]{{2,60}}{_QUOTES}(?: ?/ ?|:|, | and ){_QUOTES}{_IN_PROSE}",
        _distinct,
    ),
    _place(" p: , p=", rf"\bu[:=] ?\S+ p[:=] ?{_VALUE}", _distinct),
    _place("authenticate ", rf"(?i)\bauthenticate (?:with|using) {_QUOTES}{_IN_PROSE}", _distinct, NAMED_SECRET),
    _call("connect,pdo,create_user,create_superuser", _ONE_ARGUMENT * 2),
    _call("connect,wifi.begin,credential,auth,login,signin,sign_in", _USER_FIRST),
    _call("bcrypt.hash,hashpw,password_hash,fernet,crypt", ""),
    _call("jwt.sign,jwt.verify,jwt.encode,jwt.decode,createhmac,cookies.set,setcookie", _ONE_ARGUMENT),
    _place("btoa(,b64encode(", r"""(?:btoa|b64encode)\(b?["'][\w.@-]+:(?P<bare>[^\s"']{6,200})["']""", _distinct),
    _place('type="password', r"""value="(?P<double>[^"\n]{1,200})"[^<>]{0,100}type="password""", _distinct),
    _place(
        "/bot,hook,reset,code=",
        r"://[^\s\"'<>]{1,200}?(?:/bot\d+:|/(?:web)?hooks?/|/[\w-]*reset[\w-]*/|[?&]code=)(?P<bare>[\w=-]{24,200})",
        lambda value, _: values.looks_like_key(value) and not values.UUID.fullmatch(value),
        NAMED_SECRET,
    ),
    _place(" login", rf"\b\w+ login\b{_ARGUMENTS} -p ?{_VALUE}"),
    _place(" login", rf"\b\w+ login (?:-[\w-]+ )*{_VALUE}", _key, NAMED_SECRET),
    _place(
        "curl,http ,smbclient,lftp",
        r"""\s(?:-[uUa]|--user|--proxy-user|--auth)[ =]?["']?[\w.@+\\-]{1,80}[:%,](?P<bare>[^\s"'`\\]{4,200})""",
        _likely,
    ),
    _place("htpasswd", rf"\bhtpasswd -\w*b\w* (?:\S+ ){{1,2}}{_VALUE}(?=\s*$|\s*[\n>|;&])"),
    _place("chpasswd", r"""[\w-]:(?P<bare>[^\s"']{4,200})["']? *\| *(?:sudo )?chpasswd"""),
    _place(
        "-stdin,sudo -s,--with-token,secret put,secret set,secret create",
        rf"\b(?:echo|printf) (?:-n |['\"]%s['\"] )?{_VALUE} *\|{_ARGUMENTS}"
        r"(?:-stdin|sudo -S|--with-token|secret (?:put|set|create))",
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
    """Judge each value of an INSERT as if it were assigned to its column."""
    for statement in _INSERT.finditer(text):
        columns = [column.strip(' \t\r\n"`[]') for column in statement["columns"].split(",")]
        at = statement.end()
        while row := _ROW.match(text, at, at + 10_000):
            at = row.end()
            for column, cell in zip(columns, _CELL.finditer(text, *row.span(1)), strict=False):
                lead = f"{column} ="
                for start, end, kind in labelled_secrets(lead + cell[0]):
                    yield Span(cell.start() + start - len(lead), cell.start() + end - len(lead), kind)
