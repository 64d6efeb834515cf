"""`exclude` reaches copies and links of what it names, and nothing else."""

import pytest
from builders import put, zipped
from care.looking import holders, talk
from helpers import configure, found

CLIENT = "~/.claude/projects/-srv-client"


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize("top", ["claude-backup", "old-home/.claude"])
@pytest.mark.parametrize("pattern", [CLIENT, f"{CLIENT}/*.jsonl"])
def test_a_copy_is_left_out_and_the_user_is_told(archive, tmp_path, caplog, pattern, top, is_zipped):
    configure(archive, f"exclude = ['{pattern}']")
    files = {
        f"{top}/projects/-srv-client/a.jsonl": talk("zyxquokka").data,
        f"{top}/projects/-srv-shop/b.jsonl": talk("plain").data,
    }
    for name, data in ({"copy.zip": zipped(files)} if is_zipped else files).items():
        put(tmp_path / "in" / name, data)
    archive.sync(tmp_path / "in")
    assert found(archive, "plain") and holders(archive.root, "zyxquokka") == []
    assert "`exclude` left out" in caplog.text


@pytest.mark.parametrize("pattern", ["~/work/client/*.jsonl", "~/old/a.jsonl", "~/a.jsonl", "/mnt/work/*/.claude"])
def test_the_end_of_a_pattern_alone_leaves_no_member_out(archive, tmp_path, pattern):
    configure(archive, f"exclude = ['{pattern}']")
    members = {"a.jsonl": talk("plain").data, ".claude/projects/-srv/b.jsonl": talk("plain").data}
    archive.sync(put(tmp_path / "export.zip", zipped(members)))
    assert len(found(archive, "plain")) == 2


@pytest.mark.parametrize("pattern", ["/mnt/old/.claude/projects", "/mnt/old/.claude/projects/-home-dev-shop"])
def test_a_tools_own_folder_is_not_taken_for_a_copy(archive, home, pattern):
    configure(archive, f"exclude = ['{pattern}']")
    talk("plain").save(home)
    archive.sync()
    assert found(archive, "plain")


def test_another_machines_history_is_read_although_this_ones_is_excluded(archive, tmp_path):
    configure(archive, "exclude = ['~/.claude/projects']")
    talk("plain").save(tmp_path / "laptop")
    archive.sync(tmp_path / "laptop")
    assert found(archive, "plain")


def test_a_link_to_an_excluded_link_is_excluded(archive, tmp_path):
    configure(archive, "exclude = ['*-private*']")
    put(tmp_path / "elsewhere/a.jsonl", talk("zyxquokka").data)
    folder = put(tmp_path / "in/b.jsonl", talk("plain").data).parent
    (folder / "my-private").symlink_to(tmp_path / "elsewhere")
    (folder / "alias").symlink_to("my-private")
    archive.sync(folder)
    assert found(archive, "plain") and holders(archive.root, "zyxquokka") == []
