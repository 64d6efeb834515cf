"""Random keys in the shapes that providers issue. They are put together here so that none stands in the repository."""

import json
import random
import string
import textwrap
import zlib
from base64 import b64encode, urlsafe_b64encode

_random = random.Random(7)
BASE62 = string.digits + string.ascii_uppercase + string.ascii_lowercase


def noise(length, alphabet=BASE62):
    return "".join(_random.choices(alphabet, k=length))


def _github():
    body = noise(30)
    checksum = zlib.crc32(body.encode())
    return "gh" + "p_" + body + "".join(BASE62[checksum // 62**place % 62] for place in reversed(range(6)))


def _jwt():
    parts = [json.dumps(p).encode() for p in ({"alg": "HS256", "typ": "JWT"}, {"sub": noise(12), "exp": 1900000000})]
    return ".".join(urlsafe_b64encode(part).decode().rstrip("=") for part in (*parts, _random.randbytes(32)))


PEM_BODY = "\n".join(textwrap.wrap("MIIE" + b64encode(_random.randbytes(1190)).decode(), 64))
PEM_TOP, PEM_END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))

# name: (the secret, how it turns up)
KEYS = {
    "anthropic": ("sk-" + "ant-api03-" + noise(93) + "AA", "{}"),
    "anthropic-oauth": ("sk-" + "ant-oat01-" + noise(93) + "AA", "{}"),
    "openai": ("sk-" + "proj-" + noise(74) + "T3Blb" + "kFJ" + noise(74), "{}"),
    "openai-legacy": ("sk-" + noise(20) + "T3Blb" + "kFJ" + noise(20), "{}"),
    "github": (_github(), "{}"),
    "github-fine": ("github" + "_pat_" + "11" + noise(20) + "_" + noise(59), "{}"),
    "aws-id": ("AK" + "IA" + noise(16, string.ascii_uppercase + "234567"), "{}"),
    "aws-secret": (noise(19) + "/" + noise(20), "aws_secret_access_key = {}"),
    "google": ("AI" + "zaSy" + noise(33), "{}"),
    "slack": ("xo" + f"xb-{noise(12, '123456789')}-{noise(13, '123456789')}-" + noise(24), "{}"),
    "stripe": ("sk" + "_live_" + noise(99), "{}"),
    "hugging-face": ("hf" + "_" + noise(34, string.ascii_letters), "{}"),
    "jwt": (_jwt(), "{}"),
    "private-key": (PEM_BODY, f"{PEM_TOP}\n{{}}\n{PEM_END}"),
    "database-url": (noise(14), "postgres://shop:{}@db.internal:5432/shop"),
    "web-url": (noise(14), "https://deploy:{}@git.corp.net/shop.git"),
    "bearer": (noise(40), "Authorization: Bearer {}"),
    "assignment": (noise(32), "SHOP_API_KEY={}"),
    "password": (noise(14), "DB_PASSWORD={}"),
}


def shown(name):
    secret, setting = KEYS[name]
    return setting.format(secret)


def leaks(text, width=10):
    """The keys of which some stretch is in the text."""
    stretches = {text[at : at + width] for at in range(len(text))}
    return [
        name
        for name, (secret, _) in KEYS.items()
        if any(secret[at : at + width] in stretches for at in range(len(secret) - width + 1))
    ]
