"""The tables of a staging package. Column order is the order of the rows that staging builds."""

import pyarrow as pa

INT = pa.int64()
TEXT = pa.string()
BYTES = pa.binary()
REAL = pa.float64()
BOOL = pa.bool_()


def _table(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(list(columns.items()))


PACKAGE: dict[str, pa.Schema] = {
    "sessions": _table(id=INT, origin=TEXT, native_id=TEXT),
    "attributes": _table(session=INT, name=TEXT, weight=INT, revision=INT, place=INT, value=TEXT),
    "session_files": _table(session=INT, version=INT),
    "mentions": _table(id=INT, version=INT),
    "dependents": _table(id=INT, session=INT),
    "entries": _table(session=INT, id=INT, parent=INT, previous=INT, position=INT, at=INT, glued=BOOL, depth=INT),
    "pages": _table(data=BYTES),
    "copies": _table(
        id=INT,
        hash=INT,
        session=INT,
        richness=INT,
        revision=INT,
        at=INT,
        role=TEXT,
        author=TEXT,
        model=TEXT,
        page=INT,
        slot=INT,
        prose=TEXT,
    ),
    "calls": _table(
        id=INT, message=INT, session=INT, richness=INT, at=INT, name=TEXT, command=TEXT, path=TEXT, input=TEXT
    ),
    "results": _table(
        id=INT,
        message=INT,
        richness=INT,
        at=INT,
        is_error=BOOL,
        exit_code=INT,
        refused=BOOL,
        child=INT,
        preview=TEXT,
        output_bytes=INT,
    ),
    "children": _table(call=INT, child=INT),
    "usage": _table(
        id=INT,
        anchor=INT,
        session=INT,
        model=TEXT,
        at=INT,
        input=INT,
        cache_read=INT,
        cache_write=INT,
        cache_write_1h=INT,
        output=INT,
        reasoning=INT,
        final=BOOL,
        reported_cost=REAL,
        cost_source=TEXT,
        tier=TEXT,
        provider=TEXT,
        revision=INT,
        effort=TEXT,
    ),
    "rate_limits": _table(
        id=INT, session=INT, at=INT, used_percent=REAL, window_minutes=INT, resets_at=INT, name=TEXT, plan=TEXT
    ),
    "events": _table(id=INT, session=INT, kind=TEXT, at=INT, detail=TEXT, unknown=BOOL, source=TEXT),
    "attachments": _table(
        message=INT,
        key=INT,
        name=TEXT,
        media_type=TEXT,
        asset=INT,
        digest=TEXT,
        pasted=BOOL,
        version=INT,
        offset=INT,
        size=INT,
    ),
    "assets": _table(id=INT, version=INT),
    "spills": _table(id=INT, message=INT),
    "leaf_titles": _table(message=INT, title=TEXT),
    "former_ids": _table(former=INT, id=INT),
    "facts": _table(kind=TEXT, key=TEXT, session=INT, at=INT, revision=INT, data=TEXT),
    "problems": _table(version=INT, offset=INT, kind=TEXT, detail=TEXT),
    "record_counts": _table(
        version=INT,
        origin=TEXT,
        source=TEXT,
        tool_version=TEXT,
        verdict=TEXT,
        kind=TEXT,
        records=INT,
        bytes=INT,
        session=INT,
    ),
    "receipts": _table(version=INT, start=INT, offset=INT, seen=INT, source=TEXT, state=BYTES),
}
