"""SQL is kept in .sql files beside the modules that run it."""

import re
from pathlib import Path

from ... import schemas

SCHEMAS = Path(schemas.__file__).parent
_COMMENT_OR_INDENT = re.compile(r"^ *(?:--.*\n)?", re.M)


def statements(module_file: str) -> dict[str, str]:
    """Read the statements in the module's .sql twin, by the `-- name: x` line above each."""
    script = Path(module_file).with_suffix(".sql").read_text("utf-8")
    parts = re.split(r"^-- name: (\w+)\n", script, flags=re.M)
    names = parts[1::2]
    bodies = parts[2::2]
    # apsw hashes a statement for each row that it is run with, so each is kept short.
    return {name: _COMMENT_OR_INDENT.sub("", body).strip() for name, body in zip(names, bodies, strict=True)}


def ddl(name: str) -> str:
    return (SCHEMAS / "ddl" / f"{name}.sql").read_text("utf-8")
