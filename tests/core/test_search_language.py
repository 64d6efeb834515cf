import pytest
from builders import Claude
from hypothesis import given
from hypothesis import strategies as st

from threadkeep import Archive

TEXTS = {
    "port": 'Port left-pad to c++ in src/app/main.py; it says error: E0502 and "bad quote',
    "plain": "Option c is a pad on the left, says the yakreport. 迁就转移",
    "chinese": "请修复数据库迁移的问题，用Redis缓存",
    "accents": "cafe\u0301ine is łatwo in der Straße, Ελλάδα, ЁЛКА",
    "asian": "データベースの移行 데이터베이스를 옮기기 ｆｕｌｌ",
    "sharp": "C# has snake_case_names ✅ and /Users/Dev/Projects/SomeVeryLongFolderName/AnotherFolder/src/Index2",
    "hindi": "किताब पढ़ो",
}


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shelf")
    s = Claude()
    for words in TEXTS.values():
        s.user(words)
    archive = Archive(folder / "archive")
    archive.sync(s.save(folder))
    return archive, {m.message_id: name for m, name in zip(archive.transcript(s.id).messages, TEXTS, strict=True)}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("left-pad", "port"),
        ("c++", "port"),
        ("src/app/main.py", "port"),
        ("error: E0502", "port"),
        ('"bad quote', "port"),
        ("E050*", "port"),
        ('"left pad"', "port"),
        ("pad left", "plain port"),
        ("迁移", "chinese"),
        ("数据库", "chinese"),
        ("redis", "chinese"),
        ("用Redis", "chinese"),
        ("caféine", "accents"),
        ("CAFEINE", "accents"),
        ("latwo", "accents"),
        ("strasse", "accents"),
        ("ελλαδα", "accents"),
        ("ёлка", "accents"),
        ("ベース", "asian"),
        ("ヘース", ""),
        ("베이스", "asian"),
        ("full", "asian"),
        ("c#", "sharp"),
        ("snake_case", "sharp"),
        ("✅", "sharp"),
        ("AnotherFolder", "sharp"),
        ("किताब", "hindi"),
        ("कातिब", ""),
        ("redis OR yakreport", "chinese plain"),
        ("pad NOT option", "port"),
        ("NOT option pad", "port"),
        ("pad NOT option NOT port", ""),
        ("yakreport OR", ""),
        ("OR", ""),
        ("*", ""),
        ("prose:pad", ""),
        ("(pad) AND option", "plain"),
        ("", ""),
    ],
)
def test_a_query_finds_exactly(shelf, query, expected):
    archive, names = shelf
    assert sorted(names[hit.message_id] for hit in archive.search(query, exact=True)) == expected.split()
    by_default = [names[hit.message_id] for hit in archive.search(query) if hit.match == "exact"]
    assert sorted(by_default) == expected.split()


@pytest.mark.parametrize(
    ("query", "marked"),
    [("c++", "c++"), ("latwo", "łatwo"), ("迁移", "迁移"), ("cafeine", "caféine"), ("E05*", "E0502")],
)
def test_the_match_is_highlighted_as_it_was_written(shelf, query, marked):
    (hit,) = shelf[0].search(query)
    assert [hit.snippet[start:end] for start, end in hit.highlights] == [marked]


@given(st.lists(st.sampled_from([*'"*()^:-+{}\0\\', "OR", "NOT", "AND", "NEAR", " ", "pad"]) | st.text(max_size=3)))
def test_nothing_is_a_syntax_error(shelf, parts):
    archive, names = shelf
    assert {hit.message_id for hit in archive.search("".join(parts))} <= names.keys()
