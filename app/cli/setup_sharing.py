"""The steps of `setup` that see to the key, and to the shared folder."""

import os
import sys
from contextlib import closing
from pathlib import Path

from ...archive.admin import first_setup
from ...archive.errors import UsageError
from ...archive.merge import keys
from ...archive.store.encryption import keys_in
from ...archive.store.files import make_folder
from .common import counted, open_archive, warn
from .progress import Display
from .setup_dialogue import Dialogue

_CHECKED_CHARACTERS = 6
_TRIES = 3
_WHY_SAVE = "Your other machines need it, and without it nobody can read what it encrypts."


def given_key(option: str, shared_folder: Path | None = None) -> str:
    """Read a key, a file of keys, or with "-" standard input. Raises if it is no key, or not that folder's."""
    text = option
    path = os.path.expanduser(option)
    if option == "-":
        text = sys.stdin.read()
    elif os.path.isfile(path):
        text = Path(path).read_text("utf-8-sig", "replace")
    keys.parse_key(text)
    if shared_folder:
        keys.check_fits(shared_folder, text)
    return text


class KeyKeeping:
    """Sees that this machine has a key before anything is encrypted, and that the user has a copy."""

    def __init__(self, dialogue: Dialogue) -> None:
        self._dialogue = dialogue
        self._given: str | None = None
        self._is_saved = False  # The user has a copy of the key.

    def use(self, text: str) -> None:
        detail = f"keep your key in {keys.key_file()}."
        if keys.read_key() == keys.parse_key(text):
            self._dialogue.report("key", "unchanged", detail)
        else:
            self._dialogue.carry_out("key", detail, lambda: keys.store_key(text))
        self._given = text
        self._is_saved = True

    def settle(self, shared_folder: Path | None = None) -> None:
        """Take the key of the user's other machines; or else make one, unless the shared folder needs theirs."""
        if shared_folder and keys.is_locked_against(shared_folder, self._keys_at_hand()):
            self._ask_for_key_of(shared_folder)
        if self._given is None and keys.read_key() is None:
            entered = self._dialogue.text("Your key from another machine (Enter if you have none)", is_secret=True)
            if entered:
                self.use(given_key(entered))
            else:
                self._dialogue.carry_out("key", f"make a key, in {keys.key_file()}.", keys.make_key)
        if not (self._is_saved or self._dialogue.dry_run):
            self._have_it_saved(keys.make_key())
            self._is_saved = True

    def _keys_at_hand(self) -> list[str]:
        """List the stored keys, and the given one, which a dry run has not stored."""
        return [*keys_in(self._given or ""), *keys.stored_keys()]

    def _ask_for_key_of(self, folder: Path) -> None:
        for _ in range(_TRIES):
            entered = self._dialogue.text("Another machine writes there. Paste its key", is_secret=True)
            if not entered:
                break
            try:
                self.use(given_key(entered, folder))
                return
            except UsageError as mistake:
                warn(str(mistake))
        raise UsageError(
            f"Another machine already writes to {folder}, and this one has no key that opens its files. "
            "Give --key the key that `threadkeep key show` prints there."
        )

    def _have_it_saved(self, key: str) -> None:
        if not self._dialogue.asks:  # A script's output ends up in logs, so the key itself is not shown.
            warn(f"Save your key now: copy {keys.key_file()} to a password manager or another device. {_WHY_SAVE}")
            return
        warn(f"\nSave this key now, in a password manager or on paper. {_WHY_SAVE}\n\n  {key}\n")
        for _ in range(_TRIES):
            typed = self._dialogue.text(f"Type its last {_CHECKED_CHARACTERS} characters, from your saved copy") or ""
            if typed.upper().endswith(key[-_CHECKED_CHARACTERS:]):
                return
        raise UsageError("The key was not confirmed as saved, so it is not used yet. Run `threadkeep setup` again.")


def share(dialogue: Dialogue, root: Path, named: Path | None, key_keeping: KeyKeeping) -> None:
    present = first_setup.folder_setting(root, "shared_folder")
    folder = named or present
    if folder is None:
        answer = dialogue.text("A folder that your machines share, such as one in Dropbox (Enter for none)")
        if not answer:
            dialogue.report("shared folder", "skipped", "no shared folder. To name one: --shared-folder DIR.")
            return
        folder = first_setup.checked_folder(root, answer)
    detail = f"exchange with your other machines through {folder}, encrypted."
    if folder == present and keys.read_key() and not keys.is_locked_against(folder, keys.stored_keys()):
        dialogue.report("shared folder", "unchanged", detail)
    elif not folder.parent.is_dir():
        raise UsageError(f"There is no {folder.parent}. Is its name right, and its drive mounted?")
    else:
        key_keeping.settle(folder)
        dialogue.carry_out("shared folder", detail, lambda: _start_sharing(root, folder))
    if not dialogue.dry_run:
        _exchange(dialogue)


def _start_sharing(root: Path, folder: Path) -> None:
    make_folder(folder)
    first_setup.set_folder(root, "shared_folder", folder)


def _exchange(dialogue: Dialogue) -> None:
    with closing(Display()) as display:
        result = open_archive().merge(observer=display)
    has_news = result.files or result.edits or result.published_bytes
    detail = "publish this archive there."
    if result.merged:
        came = f"{counted(result.new_sessions, 'new session')} from {counted(len(result.merged), 'other machine')}"
        detail = f"publish this archive there, and take in {came}."
    dialogue.report("exchange", "done" if has_news else "unchanged", detail)
    for failure in result.failed:
        dialogue.report("exchange", "failed", failure)
    if result.awaiting_yes:
        warn("Another machine forgot sessions that are still here. See `threadkeep merge`.")
