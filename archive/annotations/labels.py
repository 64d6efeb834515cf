"""Batches of labels, each checked against one version of a JSON Schema and kept with where it came from."""

import json
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from ...schemas.annotations import Label, LabelBatch, LabelSchema
from .. import times
from ..errors import NotFoundError, ThreadkeepError, UnreadableError, UsageError
from ..ids import digest63, public, public_or_none
from ..store.generations import Connection
from ..store.lookup import find_by_id, find_message, find_session
from ..store.statements import statements
from . import label_files
from .checks import clean_line, clean_name
from .marks import as_datetime, editing, read

SQL = statements(__file__)
_MOST_FAULTS = 10


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def _checker(definition: Any) -> Callable[[Any], str | None]:
    """Return a function that says what is wrong with a label, if anything is."""
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.exceptions import best_match
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    if not isinstance(definition, dict):
        raise UsageError("A label schema is a JSON Schema object.")
    try:
        Draft202012Validator.check_schema({"$schema": definition.get("$schema", "")})
        dialect = validator_for(definition, default=Draft202012Validator)
        dialect.check_schema(definition)
    except SchemaError as error:
        raise UsageError(f"This is not a JSON Schema: at {error.json_path}, {error.message[:200]}.") from None
    # JSON Schema passes over words that it does not know, so an example label would accept everything.
    if not definition.keys() & dialect.VALIDATORS.keys():
        raise UsageError('This schema checks nothing. Describe the fields under "properties", as JSON Schema does.')
    # Without an empty registry, a $ref would be fetched from the network.
    validator = dialect(definition, registry=Registry(), format_checker=dialect.FORMAT_CHECKER)

    def fault_in(label: Any) -> str | None:
        try:
            error = best_match(validator.iter_errors(label))
        except (Unresolvable, RecursionError) as cause:
            raise UsageError(f"A $ref must lead to a definition inside the schema ({cause}).") from None
        if not error:
            return None
        return ": ".join([*map(str, error.absolute_path), error.message[:200]])

    return fault_in


def add_schema(root: Path, name: str, definition: dict[str, Any] | Path) -> LabelSchema:
    """Store a schema. A definition that differs from the latest becomes the next version."""
    name = clean_name(name, "schema's name")
    if isinstance(definition, Path):
        text = label_files.text_of(definition, label_files.read_bytes(definition))
        definition = label_files.json_in(text, definition)
    _checker(definition)  # Raises if it is no schema.
    canonical = _canonical(definition)
    with editing(root) as db:
        version, latest = db.execute(SQL["latest"], {"name": name}).fetchone()
        if latest != canonical:
            version = (version or 0) + 1
            values = {"name": name, "version": version, "definition": canonical, "now": times.now()}
            db.execute(SQL["add_schema"], values)
    return _schema(root, name, version)


def schemas(root: Path) -> list[LabelSchema]:
    return [
        LabelSchema(name=name, version=version, definition=json.loads(definition))
        for name, version, definition in read(root, SQL["schemas"])
    ]


def _schema(root: Path, name: str, version: int | None) -> LabelSchema:
    """Find one version of a schema. None is the latest."""
    name = clean_name(name, "schema's name")
    found = [schema for schema in schemas(root) if schema.name == name and version in (None, schema.version)]
    if not found:
        which = "" if version is None else f" with a version {version}"
        raise NotFoundError(f"There is no label schema named {name!r}{which}. Add it with `threadkeep labels schema`.")
    return found[-1]


def import_batch(
    root: Path, index: Connection, path: Path, schema_name: str, version: int | None, by: str, method: str | None
) -> LabelBatch:
    """Import all of a file, or none of it. Importing it again changes nothing."""
    schema = _schema(root, schema_name, version)
    data = label_files.read_bytes(path)
    # The batch's id is a hash of these values, in this order.
    identity = {
        "name": schema.name,
        "version": schema.version,
        "labeller": clean_line(by, "labeller"),
        "method": clean_line(method, "method") if method else None,
        "digest": sha256(data).hexdigest(),
    }
    batch = digest63(_canonical(list(identity.values())).encode())
    rows = _checked_rows(index, path, data, schema)
    file = str(path.absolute()).encode("utf-8", "replace").decode()
    with editing(root, {row["session"] for row in rows}) as db:
        values = {"batch": batch, "file": file, "now": times.now(), **identity}
        is_new = db.execute(SQL["add_batch"], values).rowcount
        if is_new:
            db.executemany(SQL["add_label"], ({"batch": batch, **row} for row in rows))
    return next(found for found in batches(root) if found.batch_id == public(batch))


def _checked_rows(index: Connection, path: Path, data: bytes, schema: LabelSchema) -> list[dict[str, Any]]:
    """Return the file's labels as rows, or raise an error that lists what is wrong with them."""
    # Only whole ids: what is left of one that a spreadsheet took for a number could be the start of another.
    session_named = cache(lambda name: find_session(index, name, whole=True))
    fault_in = _checker(schema.definition)
    rows = []
    faults = []
    for line, label in label_files.rows_in(path, data, schema.definition):
        try:
            if not isinstance(label, dict) or not isinstance(label.get("session_id"), str):
                raise NotFoundError("It needs a session_id, as text.")
            session = session_named(label.pop("session_id"))
            message = _labelled_message(index, session, label.pop("message_id", None))
        except ThreadkeepError as error:
            faults.append(f"line {line}: {error}")
        else:
            fault = fault_in(label)
            if fault:
                faults.append(f"line {line}: {fault}")
            rows.append({"line": line, "session": session, "message": message, "value": _canonical(label)})
        if len(faults) == _MOST_FAULTS:
            faults.append("The rest was not checked.")
            break
    if faults:
        heading = f"Nothing was imported from {path}, under {schema.name} version {schema.version}:"
        raise UnreadableError("\n  ".join([heading, *faults]))
    if not rows:
        raise UnreadableError(f"{path} holds no labels.")
    return rows


def _labelled_message(index: Connection, session: int, message_id: Any) -> int | None:
    if not message_id:
        return None
    name = str(message_id).strip()
    message = find_message(index, name, session)
    if public(message) != name.lower():
        raise NotFoundError(f"{message_id!r} is not a whole message id.")
    return message


def batches(root: Path) -> list[LabelBatch]:
    return [
        LabelBatch(
            batch_id=public(batch),
            schema_name=name,
            schema_version=version,
            labelled_by=by,
            method=method,
            file=file,
            file_sha256=digest,
            imported_at=as_datetime(at),
            size=size,
        )
        for batch, name, version, by, method, file, digest, at, size in read(root, SQL["batches"])
    ]


def remove_batch(root: Path, name: str) -> LabelBatch:
    before = {found.batch_id: found for found in batches(root)}
    with editing(root) as db:
        batch = find_by_id(db, SQL["with_id"], name, "batch")
        db.execute(SQL["remove_labels"], {"batch": batch})
        db.execute(SQL["remove_batch"], {"batch": batch})
    return before[public(batch)]


def labels(root: Path, session: int | None, schema: str | None) -> list[Label]:
    values = {"session": session, "schema": schema and clean_name(schema, "schema's name")}
    return [
        Label(
            session_id=public(labelled),
            message_id=public_or_none(message),
            value=json.loads(value),
            schema_name=name,
            schema_version=version,
            labelled_by=by,
            batch_id=public(batch),
            line=line,
        )
        for batch, line, labelled, message, value, name, version, by in read(root, SQL["labels"], values)
    ]
