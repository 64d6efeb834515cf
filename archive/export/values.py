"""Whether a value could be a secret, judged by the value alone."""

import re

_PLACEHOLDER = re.compile(
    r"(?i)[<{\[(*…]|\$[({]|\$(?-i:[A-Z_][A-Z0-9_]*|[a-z_]+|[a-z]+[A-Z][A-Za-z]*)\W*$|\$env:|%\w+%|%[s(]|~?/\w+/|\.\.?/"
    r"|(.)\1*$|.*(?:\$\{|\{\{|xxxx|\*\*\*|\.\.\.|…|\[masked)"
    r"|(?:your|example|placeholder|redacted|process\.env|os\.|change_?-?me|replace|https?://)"
    r"|(?:e2e|test|fake|dummy|mock|sample|demo|invalid|wrong|bad|expired)"
    r"(?-i:[-_ A-Z\d]|ing|pass|key|token|secret|user|$)"
    r"|.*(?:your[-_]|example$|redacted)|-?(?:postgres|mysql|redis|root|admin|guest|user)$"
    r"|(?:(?:my|the|a|new|old|some|db|user|valid|correct|secure|strong)[-_ ]?)*"
    r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|true|false|none|null|string|str|undefined|required|optional|text|hidden)\W*$"
    r"|(?-i:[a-z_-]*(?:password|secret)(?:123\d*)?[a-z_-]*)$"
)
# A name, an attribute or a call, as in `password = form.password2` or `token = get_token(user)`.
_CODE = re.compile(
    r"[$@&*!]?[A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)+\W*|[$@&*!]?[A-Za-z_][\w.:]*(?:[(\[<].*)"
    r"|(?i:\w*(?:pass(?:word|wd)?|pwd)\d?)|[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+"
)
# Versions, sizes, dates, line numbers and the names of algorithms, which often follow the word "password".
_MEASURE = re.compile(
    r"(?i)[\d-]{10}T.*|v?\d[\d.:/+-]*(?:[a-z]{0,3}|-?(?:char|bit|byte|digit|min|hour|day)\w*)|[\d.]+(?:→.*|x[\d.]*)|.*\.[a-z]{1,4}(?::\d+)*"
    r"|(?:latin|cp|iso|sha|md|aes|rsa|base|argon|pbkdf|utf|oauth|x|ed|u?int|hs|rs|varchar|ipv|http|python|i|e)-?\d+\w{0,3}(?:-\w+)*"
)
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SHORTEST_WORDS = 3.2  # Generated text changes between capitals, small letters and digits every two characters.
_FEWEST_VOWELS = 0.25
_KEY_CHARACTERS = re.compile(r"[\w+/=.~%-]+", re.ASCII)
_HEX = re.compile(r"[0-9a-f]+|[0-9A-F]+")
UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# Paths, addresses, options, slugs and assignments.
_NAME = re.compile(r"[-.#@$:%&].*|.*(?:[/\\=:]|@[\w-]+\.[a-z]|\.[a-z]+\.).*|\w+(?:-\w+){2,}|[a-z]+-\d+|[A-Z]+-\d+")
_ID = re.compile(r"(?:toolu|call|msg|req|resp|rs|run|sha\d+)[_-].*|.*(?:/[a-z]+/|\.[a-z]{2,4}$|=[^=]).*")
_COUNTING = re.compile(r"(?i)0?123456|abcdef[g0-9]|deadbeef|(.)\1{5}")


def is_placeholder(value: str) -> bool:
    return _PLACEHOLDER.match(value) is not None


def is_hex(value: str) -> bool:
    return _HEX.fullmatch(value.replace("-", "")) is not None


def is_random(text: str) -> bool:
    """Whether a run of characters was generated, and is not made of words or a number."""
    if is_hex(text):
        return not text.replace("-", "").isdigit() and any(map(str.isdigit, text)) and len(set(text)) > 5
    runs = _RUN.findall(text)
    # A long key can have long runs by chance, but then they are not words, which are a third vowels.
    letters = [character for character in text.lower() if character.isalpha()]
    has_few_vowels = len(letters) >= 12 and sum(map("aeiou".count, letters)) < _FEWEST_VOWELS * len(letters)
    is_mixed = not text.islower() and not text.isupper()
    longest_mean = _SHORTEST_WORDS + 1 if has_few_vowels and is_mixed else _SHORTEST_WORDS
    return len(letters) > 3 and sum(map(len, runs)) < longest_mean * len(runs)


def could_be_key(value: str, shortest: int = 16) -> bool:
    """Whether it is a generated value, perhaps behind a prefix of words."""
    if len(value) < shortest or not _KEY_CHARACTERS.fullmatch(value) or _COUNTING.search(value):
        return False
    if UUID.fullmatch(value):
        return True
    if value.startswith(("/", "./", "~/")) and value.count("/") > 2:
        return False
    parts = re.split(r"[._-]", value)
    long_parts = [part for part in parts if len(part) >= min(shortest, 16) and is_random(part)]
    is_grouped = min(map(len, parts)) >= 4 and all(re.fullmatch(r"[A-Z0-9]+", part) for part in parts)
    is_mixed = not value.islower() and "." not in value
    return bool(long_parts) or (is_random(value) and (is_grouped or is_mixed))


def could_be_password(value: str) -> bool:
    """Whether a value that stands bare near the word "password" is no word, name, measure or piece of code."""
    if not 6 <= len(value) <= 128 or is_placeholder(value) or _MEASURE.fullmatch(value):
        return False
    if _CODE.fullmatch(value):
        return could_be_key(value)
    has_letters = any(map(str.isalpha, value))
    if re.search(r"\\[sdwn]|\w=\w", value):
        return False
    has_marks = re.search(r"\d|\w[!@#$%^&*]|[@$]\w+[!@#$%^&*]", value) is not None
    return has_letters and (
        has_marks or (len(value) >= 10 and value.isalpha() and value.isascii() and is_random(value))
    )


def is_literal_password(value: str, *, quoted: bool) -> bool:
    """Whether a value, in a place where only a password can stand, is no placeholder or variable."""
    if len(value) < 4 or is_placeholder(value):
        return False
    return quoted or not _CODE.fullmatch(value) or could_be_key(value)


def looks_like_password(value: str) -> bool:
    """Whether a value that is only loosely tied to a label is, by itself, more like a password than a name."""
    if not could_be_password(value) or _NAME.fullmatch(value) or is_hex(value):
        return False
    return re.search(r"[^\W\d_]{3}", value) is not None or is_random(value)


def looks_like_key(value: str) -> bool:
    """Whether a value that is only loosely tied to a label is, by itself, more like a key than an id."""
    return could_be_key(value, shortest=20) and not is_placeholder(value) and not _ID.fullmatch(value)
