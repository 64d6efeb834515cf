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
    """Gives a function that says what is wrong with a label, if anything is."""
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
        return ": ".join([*map(str, error.absolute_path), error.message[:200]]) if error else None

    return fault_in


def add_schema(root: Path, name: str, definition: dict[str, Any] | Path) -> LabelSchema:
    """A definition that differs from the latest becomes the next version."""
    name = clean_name(name, "schema's name")
    if isinstance(definition, Path):
        definition = label_files.json_in(
            label_files.text_of(definition, label_files.read_bytes(definition)), definition
        )
    _checker(definition)
    with editing(root) as db:
        version, latest = db.execute(SQL["latest"], (name,)).fetchone()
        if latest != _canonical(definition):
            version = (version or 0) + 1
            db.execute(SQL["add_schema"], (name, version, _canonical(definition), times.now()))
    return _schema(root, name, version)


def schemas(root: Path) -> list[LabelSchema]:
    return [LabelSchema(name=n, version=v, definition=json.loads(d)) for n, v, d in read(root, SQL["schemas"])]


def _schema(root: Path, name: str, version: int | None) -> LabelSchema:
    name = clean_name(name, "schema's name")
    if not (found := [s for s in schemas(root) if s.name == name and version in (None, s.version)]):
        which = "" if version is None else f" with a version {version}"
        raise NotFoundError(f"There is no label schema named {name!r}{which}. Add it with `threadkeep labels schema`.")
    return found[-1]


def import_batch(
    root: Path, index: Connection, path: Path, schema_name: str, version: int | None, by: str, method: str | None
) -> LabelBatch:
    """All of the file is imported, or none. Importing it again changes nothing."""
    schema = _schema(root, schema_name, version)
    data = label_files.read_bytes(path)
    digest = sha256(data).hexdigest()
    made = (schema.name, schema.version, clean_line(by, "labeller"), clean_line(method, "method") if method else None)
    batch = digest63(_canonical([*made, digest]).encode())
    rows = _checked_rows(index, path, data, schema)
    file = str(path.absolute()).encode("utf-8", "replace").decode()
    with editing(root, {session for _, session, _, _ in rows}) as db:
        if db.execute(SQL["add_batch"], (batch, *made, file, digest, times.now())).rowcount:
            db.executemany(SQL["add_label"], ((batch, *row) for row in rows))
    return next(found for found in batches(root) if found.batch_id == public(batch))


def _checked_rows(index: Connection, path: Path, data: bytes, schema: LabelSchema) -> list[tuple[int, int, Any, str]]:
    # Only whole ids: what is left of one that a spreadsheet took for a number could be the start of another.
    session_named = cache(lambda name: find_session(index, name, whole=True))
    fault_in = _checker(schema.definition)
    rows, faults = [], []
    for line, label in label_files.rows_in(path, data, schema.definition):
        try:
            if not isinstance(label, dict) or not isinstance(label.get("session_id"), str):
                raise NotFoundError("It needs a session_id, as text.")
            session, about = session_named(label.pop("session_id")), label.pop("message_id", None)
            message = find_message(index, str(about).strip(), session) if about else None
            if message is not None and public(message) != str(about).strip().lower():
                raise NotFoundError(f"{about!r} is not a whole message id.")
        except ThreadkeepError as error:
            faults.append(f"line {line}: {error}")
        else:
            if fault := fault_in(label):
                faults.append(f"line {line}: {fault}")
            rows.append((line, session, message, _canonical(label)))
        if len(faults) == _MOST_FAULTS:
            faults.append("The rest was not checked.")
            break
    if faults:
        heading = f"Nothing was imported from {path}, under {schema.name} version {schema.version}:"
        raise UnreadableError("\n  ".join([heading, *faults]))
    if not rows:
        raise UnreadableError(f"{path} holds no labels.")
    return rows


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
        db.execute(SQL["remove_labels"], (batch,))
        db.execute(SQL["remove_batch"], (batch,))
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
