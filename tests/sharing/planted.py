"""The shapes of planted.txt, each filled with an invented secret."""

import random
import string
import uuid
from base64 import b64encode
from pathlib import Path
from typing import NamedTuple

WORDS = ["maple", "otter", "sunny", "tiger", "copper", "winter", "banjo", "rocket", "plum", "harbor", "velvet"]
LEET = str.maketrans("aeio", "@310")


class Planted(NamedTuple):
    shape: str
    text: str
    secret: str
    is_kept_aside: bool

    def leaks_from(self, masked):
        """Whether six characters of the secret in a row are left."""
        return any(self.secret[at : at + 6] in masked for at in range(max(len(self.secret) - 5, 1)))


def secrets(rng):
    one, two, three = rng.sample(WORDS, 3)
    letters = string.ascii_letters + string.digits
    chosen = [
        f"{one}{rng.randrange(10, 100)}",
        f"{one.title()}{rng.randrange(1990, 2030)}!",
        f"{one.title()}{two.title()}{rng.randrange(10)}",
        f"{one}_{two}{rng.randrange(100)}",
        f"{one.title().translate(LEET)}#{two}",
    ]
    return {
        "pw": rng.choice(chosen),
        "rand": "".join(rng.choices(letters, k=rng.randrange(11, 20))) + str(rng.randrange(10)),
        "phrase": f"{one} {two} {three}{rng.randrange(10)}",
        "key": "".join(rng.choices(letters, k=rng.choice([24, 32, 40, 48]))),
        "hex": rng.randbytes(rng.choice([16, 20, 32])).hex(),
        "b64": b64encode(rng.randbytes(rng.choice([24, 30, 32]))).decode(),
        "uuid": str(uuid.UUID(bytes=rng.randbytes(16), version=4)),
    }


def planted(seed, file="planted.txt"):
    rng = random.Random(seed)
    lines = Path(__file__).with_name(file).read_text("utf-8").splitlines()
    for number, shape in enumerate(line for line in lines if not line.startswith("# ")):
        values = secrets(rng)
        (secret,) = [value for name, value in values.items() if f"{{{name}}}" in shape]
        text = shape.replace("\\n", "\n").replace("\\t", "\t").format(**values)
        yield Planted(shape, text, secret, number % 3 == 2)
