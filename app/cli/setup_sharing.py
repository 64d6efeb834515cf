"""The step of `setup` that names a shared folder, and sees to its key."""

import os
import sys
from pathlib import Path

from ...archive.admin import first_setup
from ...archive.errors import UsageError
from ...archive.merge import keys
from ...archive.store.files import make_folder
from .common import warn
from .setup_dialogue import Dialogue

_CHECKED_CHARACTERS = 6
_TRIES = 3


def given_key(option: str) -> str:
    """Read --key: a key, a file that holds one, or "-" for standard input."""
    if option == "-":
        return keys.parse_key(sys.stdin.read())
    path = os.path.expanduser(option)
    return keys.parse_key(Path(path).read_text("utf-8-sig", "replace") if os.path.isfile(path) else option)


def use_key(dialogue: Dialogue, key: str) -> None:
    detail = f"keep your key in {keys.key_file()}."
    if keys.read_key() == key:
        dialogue.report("key", "unchanged", detail)
    else:
        dialogue.carry_out("key", detail, lambda: keys.store_key(key))


def share(dialogue: Dialogue, root: Path, chosen: Path | None, *, has_given_key: bool) -> None:
    present = first_setup.folder_setting(root, "shared_folder")
    folder = chosen or present
    if folder is None:
        answer = dialogue.text("A folder that your machines share, such as one in Dropbox (Enter for none)")
        if not answer:
            dialogue.report("shared folder", "skipped", "no shared folder. To name one: --shared-folder DIR.")
            return
        folder = first_setup.checked_folder(root, answer)
    detail = f"exchange with your other machines through {folder}, encrypted."
    if folder == present and keys.read_key():
        dialogue.report("shared folder", "unchanged", detail)
        return
    if not folder.parent.is_dir():
        raise UsageError(f"There is no {folder.parent}. Is its name right, and its drive mounted?")
    if not has_given_key:
        _settle_key(dialogue, folder)
    dialogue.carry_out("shared folder", detail, lambda: _start_sharing(root, folder))


def _start_sharing(root: Path, folder: Path) -> None:
    make_folder(folder)
    first_setup.set_folder(root, "shared_folder", folder)


def _settle_key(dialogue: Dialogue, folder: Path) -> None:
    """Take the key of the user's other machines; or else make one, and have the user save it."""
    if keys.read_key() is None:
        entered = dialogue.text("The key from your other machine (Enter if this is the first)", is_secret=True)
        if entered:
            use_key(dialogue, given_key(entered))
            return
        if first_setup.is_shared_already(folder):
            raise UsageError(
                f"Another machine already writes to {folder}, and a new key would not open its files. "
                "Give the key that you saved there, with --key."
            )
        dialogue.carry_out("key", f"make a key, in {keys.key_file()}.", keys.make_key)
    if not dialogue.dry_run:
        _have_it_saved(dialogue, keys.make_key())


def _have_it_saved(dialogue: Dialogue, key: str) -> None:
    why = "Your other machines need it, and without it nobody can read the shared folder."
    if not dialogue.asks:  # A script's output ends up in logs, so the key itself is not shown.
        warn(f"Save your key now: copy {keys.key_file()} to a password manager or another device. {why}")
        return
    warn(f"\nSave this key now, in a password manager or on paper. {why}\n\n  {key}\n")
    for _ in range(_TRIES):
        typed = dialogue.text(f"Type its last {_CHECKED_CHARACTERS} characters, from your saved copy") or ""
        if typed.upper().endswith(key[-_CHECKED_CHARACTERS:]):
            return
    raise UsageError("The key was not confirmed as saved, so nothing is shared yet. Run `threadkeep setup` again.")
