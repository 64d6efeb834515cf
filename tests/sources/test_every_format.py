"""The one suite that every parser faces."""

import json
import random
import shutil

import format_fixtures as fixtures
import msgspec
import pytest
from builders import put
from helpers import configure, rows

from threadkeep import Archive
from threadkeep.archive import sources
from threadkeep.archive.acquire.walker import DATABASE_SUFFIXES
from threadkeep.archive.parse.framing import shape_of
from threadkeep.archive.parse.heads import identify, objects_in
from threadkeep.archive.parse.records import parse_record
from threadkeep.archive.sources import built_in
from threadkeep.archive.sources.contract import Record
from threadkeep.archive.sources.places import FINDERS
from threadkeep.schemas.records import Block, Text

EXPECTED = {name: fixtures.expected(name)["rows"] for name in fixtures.NAMES}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("whole")
    folder = fixtures.lay_out(scratch / "input")
    with Archive(scratch / "archive") as archive:
        summary = archive.sync(folder)
        assert (summary.failed, rows(archive, "FROM problems")) == ([], [])
        yield archive, folder, fixtures.formats(archive, folder), fixtures.observed(archive, folder)


@pytest.fixture
def folder(tmp_path):
    return fixtures.lay_out(tmp_path / "input")


def transcripts(archive, folder):
    """The kept files that are stored byte for byte."""
    kept = ((folder / file.path, sources.registry()[file.format]) for file in archive.explain(folder) if file.format)
    return [(path, source) for path, source in kept if not source.tables and not source.excerpt]


@pytest.mark.parametrize("name", fixtures.NAMES)
def test_a_fixture_gives_its_expected_formats_and_rows(whole, name):
    _, _, formats, observed = whole
    assert {"files": formats[name], "rows": observed[name]} == fixtures.expected(name)


def test_no_fixture_has_a_record_that_is_not_accounted_for(whole):
    archive, *_ = whole
    assert rows(archive, "SELECT source, kind, example_path FROM not_understood") == []
    counted = {origin for (origin,) in rows(archive, "SELECT origin FROM record_shares WHERE records > 0")}
    assert counted == {source.origin for source in sources.registry().values()}


def test_every_source_has_a_fixture(whole):
    assert {taken for files in whole[2].values() for taken in files.values()} - {None} == set(sources.registry())


def test_no_fixture_is_claimed_by_a_second_source(whole):
    archive, folder, *_ = whole
    for file in archive.explain(folder):
        if file.format:
            source, records = fixtures.records(folder, file)
            _, head = identify(file.path, [b"\n".join(record.data for record in records)], 1 << 20)
            head.records = [found for record in records for found in objects_in(record.data)]
            assert {other.name for other in built_in.SOURCES if other.detect(head)} <= {source.name}, file.path


def test_ingest_keeps_just_what_explain_says_and_no_login_data(whole):
    archive, folder, *_ = whole
    stored = {path for (path,) in rows(archive, "SELECT path FROM stored_versions()")}
    assert stored == {file.path for file in archive.explain(folder) if file.kept}
    # A Claude.ai project names its creator, which is stored with it but never indexed.
    copied = fixtures.stored_bytes(archive).replace(b'"full_name": "invented-secret"', b"")
    assert b"parcel" in copied and b"invented-secret" not in copied


def test_a_parser_that_reads_a_fixture_differently_has_a_new_version(whole):
    recorded, now = json.loads(fixtures.VERSIONS.read_text()), fixtures.readings(*whole[:2])
    assert fixtures.changed_without_a_new_version(recorded, now) == []
    assert now == recorded, "Run `python tests/format_fixtures.py`."


def test_the_version_check_sees_a_changed_reading_and_a_changed_detector():
    def side(version, a, b):
        return {"a": {"version": version, "files": a}, "b": {"version": 1, "files": b}}

    before = side(1, {"f": "x"}, {})
    assert fixtures.changed_without_a_new_version(before, side(1, {"f": "y"}, {})) == ["a"]
    assert fixtures.changed_without_a_new_version(before, side(1, {}, {"f": "x"})) == ["a", "b"]
    assert fixtures.changed_without_a_new_version(before, side(2, {"f": "y"}, {})) == []


def test_a_second_copy_of_every_file_changes_nothing(archive, folder):
    archive.sync(folder)
    for name in set(fixtures.NAMES) - {"beads"}:  # A second checkout has Beads rows of its own.
        shutil.copytree(folder / name, folder / name / "second copy")
    summary = archive.sync(folder)
    assert (summary.new, summary.updated, summary.problems) == (0, 0, 0)
    assert fixtures.observed(archive, folder) == EXPECTED


def test_the_smallest_chunks_and_the_opposite_order_give_the_same_rows(archive, folder):
    configure(archive, "chunk_bytes = 1")
    archive.sync(*sorted((file.path for file in archive.explain(folder) if file.format), reverse=True))
    assert fixtures.observed(archive, folder) == EXPECTED


def test_empty_files_give_nothing(archive, folder):
    for file in archive.explain(folder):
        if file.format:
            (folder / file.path).write_bytes(b"")
    databases = [path for path in folder.rglob("*") if path.name.endswith(DATABASE_SUFFIXES)]
    for path in [*databases, *folder.rglob("msg_*.json")]:
        path.write_bytes(b"")
    summary = archive.sync(folder)
    assert (summary.new, summary.problems, summary.failed) == (0, 0, [])


def test_files_caught_half_written_give_the_same_rows_once_they_are_whole(archive, folder):
    files = {path: path.read_bytes() for path, source in transcripts(archive, folder) if source.layout != "text"}
    for share in (0.1, 0.45, 0.8, 1):
        for path, data in files.items():
            path.write_bytes(data[: int(len(data) * share)])
        assert archive.sync(folder).failed == []
    assert fixtures.observed(archive, folder) == EXPECTED
    assert rows(archive, "FROM problems") == []


def test_a_malformed_line_costs_only_itself(archive, folder):
    damaged = set()
    for path, source in transcripts(archive, folder):
        first, *rest = path.read_bytes().splitlines(keepends=True)
        if source.layout == "json" and shape_of(path.read_bytes()) == "lines":
            path.write_bytes(b"".join([first, b'{"torn": \xff\n', *rest]))
            damaged.add((str(path), len(first)))
    archive.sync(folder)
    assert set(rows(archive, "SELECT path, byte_offset FROM problems")) == damaged
    assert fixtures.observed(archive, folder) == EXPECTED


def test_files_saved_with_a_byte_order_mark_and_crlf_give_the_same_rows(archive, folder):
    for path, source in transcripts(archive, folder):
        if not source.side_file:
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert archive.sync(folder).problems == 0
    assert fixtures.observed(archive, folder) == EXPECTED


def places_in(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places_in(value[key])


def spoilt(records, values):
    """Each record again and again, with a wrong value in one place after another."""
    for value in (found for record in records for found in objects_in(record.data)):
        for holder, key in list(places_in(value)):
            right = holder[key]
            for wrong in values():
                holder[key] = wrong
                yield json.dumps(value).encode()
            holder[key] = right


def json_files(archive, folder):
    read = (fixtures.records(folder, file) for file in archive.explain(folder) if file.format)
    return [(source, records) for source, records in read if source.layout == "json"]


def test_no_parser_puts_a_value_of_the_wrong_type_into_a_block(whole):
    encode = msgspec.json.encode
    decode = msgspec.json.Decoder(list[Block]).decode
    for source, records in json_files(*whole[:2]):
        for data in spoilt(records, lambda: (7, [7])):
            for _, items in parse_record(source, Record(data, 0, records[0].path), source.state()):
                blocks = (block for item in items for block in getattr(item, "blocks", ()))
                decode(encode([block for block in blocks if not isinstance(block, Text)]))  # Rows refuse such prose.


def test_a_value_of_the_wrong_type_never_stops_the_run(archive, whole, tmp_path):
    chance, wrong = random.Random(1), [None, -7, 1e300, 1 << 70, True, "", [[]], {"": 1}]
    for _, records in json_files(*whole[:2]):
        lines = [json.dumps(objects_in(record.data)[0]).encode() for record in records]
        lines += spoilt(records, lambda: [chance.choice(wrong)])
        put(tmp_path / "spoilt" / records[0].path.relative_to("/"), b"\n".join(lines) + b"\n")
    summary = archive.sync(tmp_path / "spoilt")
    assert summary.failed == [] and summary.problems > 0
    kinds = {kind for (kind,) in rows(archive, "SELECT kind FROM problems")}
    assert kinds - {"lineage_cycle", "missing_file"} == {"bad_record"}
    for view in ("workflow_runs", "workflow_agents", "beads_issues", "beads_interactions", "usage"):
        assert rows(archive, f"SELECT t::VARCHAR FROM {view} AS t")


def test_every_built_in_folder_is_known_without_loading_a_parser():
    assert {source.folders for source in built_in.SOURCES} - {None} == set(FINDERS)
