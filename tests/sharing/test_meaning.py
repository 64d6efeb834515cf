import json
import shutil
import subprocess
import sys
from contextlib import closing

import apsw
import pytest
from builders import Claude, append, jsonl
from helpers import configure, threadkeep
from hypothesis import given
from hypothesis import strategies as st

from threadkeep import Archive, ThreadkeepError
from threadkeep.archive.admin import meaning
from threadkeep.archive.config import load_settings
from threadkeep.archive.embeddings import embedder
from threadkeep.archive.store import generations

MODEL = "Xenova/all-MiniLM-L6-v2"
TALKS = {
    "login": ("Users get signed out after five minutes", "The session cookie expired too early."),
    "auth": ("People have to log in again all the time", "The refresh token was never renewed."),
    "bread": ("How long should sourdough rise?", "Leave the dough overnight in the fridge."),
    "query": ("The orders page takes nine seconds to load", "An index on customer_id speeds up the SQL."),
}


@pytest.fixture
def talks(archive, home):
    configure(archive, f'embedding_model = "{MODEL}"')
    sessions = {name: Claude(f"/home/dev/{name}") for name in TALKS}
    for name, session in sessions.items():
        session.exchange(*TALKS[name])
        session.bash("make", "zebra crossing")
        session.save(home)
    return sessions


def embedded(summary):
    return sum(stage.rows for stage in summary.stages if stage.stage == "embedding")


def test_a_paraphrase_is_found_and_filters_apply(archive, talks):
    archive.sync()
    assert archive.search("baking a loaf") == []
    assert archive.semantic_search("baking a loaf")[0].project == "bread"
    assert archive.semantic_search("slow database")[0].project == "query"
    hits = archive.semantic_search("baking a loaf", project="login", author="human")
    assert [hit.snippet for hit in hits] == [TALKS["login"][0]]
    assert archive.semantic_search("slow", limit=2, offset=2) == archive.semantic_search("slow", limit=4)[2:]


def test_hybrid_fuses_ranks_and_reaches_tool_output(archive, talks):
    archive.sync()
    assert archive.semantic_search("sourdough", hybrid=True)[0].score == pytest.approx(2 / 61)
    assert "tool" in {hit.author for hit in archive.semantic_search("zebra", hybrid=True, limit=2)}
    assert "tool" not in {hit.author for hit in archive.semantic_search("zebra")}


def test_the_commands_search_and_list_similar_sessions_but_no_forks(archive, home, talks):
    fork = talks["login"].fork()
    fork.exchange("Still signed out")
    fork.save(home)
    archive.sync()
    similar = json.loads(threadkeep("similar", talks["login"].id, "--json").stdout)
    assert similar[0]["project"] == "auth" and len(similar) == 3
    assert b"bread" in threadkeep("search", "--semantic", "--limit", 1, "baking", "a", "loaf").stdout


def test_the_end_of_a_long_message_is_found(archive, home, talks):
    session = Claude("/home/dev/long")
    session.exchange("Go", "The build passed on every platform. " * 80 + "\n\nPenguins huddle to survive the winter.")
    session.save(home)
    archive.sync()
    assert archive.semantic_search("antarctic birds in the cold")[0].project == "long"


def test_no_text_is_embedded_twice_even_by_a_rebuild(archive, home, talks):
    assert embedded(archive.sync()) == 8
    append(talks["bread"].path(home), jsonl(talks["bread"].user(TALKS["login"][0]), talks["bread"].user("New words")))
    assert embedded(archive.sync()) == 1
    before = archive.semantic_search("signed out")
    assert embedded(archive.rebuild()) == 0
    assert archive.semantic_search("signed out") == before


def test_an_interrupted_stage_goes_on_where_it_stopped(archive, talks, monkeypatch):
    configure(archive, "")
    archive.sync()
    configure(archive, f'embedding_model = "{MODEL}"')
    monkeypatch.setattr(embedder, "BATCH_TEXTS", 3)
    assert embedder.embed_batch(archive.root, generations.current(archive.root), load_settings(archive.root))[:2] == (
        3,
        True,
    )
    assert b"Embedding is still pending for 5 messages" in threadkeep("search", "--hybrid", "x").stderr
    assert (embedded(archive.sync()), archive.unembedded()) == (5, 0)


def test_prune_removes_the_vectors_of_text_that_is_gone(archive, home, talks, tmp_path):
    archive.sync()
    talks["bread"].path(home).unlink()
    other = Archive(tmp_path / "other")
    other.sync()
    assert embedder.prune(other.root, generations.current(other.root)) == 0
    assert not (other.root / embedder.FILE).exists()
    shutil.copy(archive.root / embedder.FILE, other.root)
    assert embedder.prune(other.root, generations.current(other.root)) == 2
    configure(other, f'embedding_model = "{MODEL}"')
    assert embedded(other.sync()) == 0


def test_forget_leaves_no_vector_behind(archive, talks):
    archive.sync()
    with closing(apsw.Connection(str(archive.root / embedder.FILE))) as db:
        vectors = [vector for (vector,) in db.execute("SELECT vector FROM vectors")]
    threadkeep("forget", talks["bread"].id, "--yes")
    stored = (archive.root / embedder.FILE).read_bytes()
    assert sum(vector in stored for vector in vectors) == 6
    assert {hit.project for hit in archive.semantic_search("baking a loaf")} == {"login", "auth", "query"}


def test_a_model_is_read_from_a_folder_or_the_cache_without_the_network(archive, talks, monkeypatch):
    import huggingface_hub

    from threadkeep.archive.embeddings import models

    weights = models._fetch(MODEL)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)
    assert models._fetch(MODEL) == weights
    configure(archive, f"embedding_model = '{weights.parent.parent}'")
    archive.sync()
    assert archive.semantic_search("baking a loaf")[0].project == "bread"


@pytest.mark.parametrize("damaged", [False, True])
def test_a_model_that_cannot_be_loaded_stops_nothing_else(archive, talks, tmp_path, damaged):
    if damaged:
        (tmp_path / "model.onnx").write_bytes(b"not a model")
    configure(archive, f"embedding_model = '{tmp_path}'")
    (failure,) = archive.sync().failed
    assert "model.onnx" in failure.error and archive.search("sourdough")


def test_without_the_setting_it_says_what_to_do_and_costs_nothing(archive, talks):
    configure(archive, "")
    program = "import sys, threadkeep; threadkeep.Archive().sync(); sys.exit('onnxruntime' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
    assert not (archive.root / embedder.FILE).exists()
    with pytest.raises(ThreadkeepError, match="embedding_model"):
        archive.semantic_search("anything")


@given(st.lists(st.sampled_from(["word ", "\n\n", "x" * 500, "。", "end. "]), max_size=40).map("".join))
def test_passages_cover_the_text_and_fit_the_model(text):
    parts = list(embedder.passages(text))
    assert "".join("".join(part for _, part in parts).split()) == "".join(text.split())
    assert all(text.startswith(part, start) and len(part) <= embedder.PASSAGE_CHARACTERS for start, part in parts)


def test_one_command_turns_it_on_and_off_and_keeps_the_other_settings(archive, home, talks):
    settings = f"# Mine\nworkers = 1\n\n[[sources]]\npath = '{home}'\n"
    configure(archive, settings)
    assert b"Everything is embedded" in threadkeep("meaning", "on").stdout
    assert archive.semantic_search("baking a loaf")[0].project == "bread"
    assert json.loads(threadkeep("meaning", "--json").stdout) == {"on": True, "model": MODEL, "pending": 0}
    threadkeep("meaning", "off")
    assert (archive.root / "settings.toml").read_text("utf-8") == settings


def test_without_the_extra_it_names_the_pip_command_and_stays_off(archive, monkeypatch):
    monkeypatch.setattr(embedder, "find_spec", lambda name: None)
    with pytest.raises(ThreadkeepError, match=r"pip install 'threadkeep\[semantic\]'"):
        meaning.turn_on(archive.root)
    assert not (archive.root / "settings.toml").exists()


def test_a_context_pack_takes_a_close_paraphrase_but_not_the_least_far_text(archive, talks):
    archive.sync()
    paraphrase = "constantly forced to sign in repeatedly"
    assert archive.search(paraphrase) == []
    assert TALKS["auth"][1] in [excerpt.text for excerpt in archive.context_pack(paraphrase).excerpts]
    assert archive.context_pack("kafka consumer rebalancing").excerpts == []
