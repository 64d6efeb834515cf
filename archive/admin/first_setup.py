"""What `setup` finds on this machine, and the settings that it writes."""

import os
from pathlib import Path

from platformdirs import user_downloads_path

from ...schemas.setup import FoundTool
from .. import sources
from ..acquire import walker
from ..acquire.exclusions import Exclusions
from ..config import load_settings
from ..errors import UsageError
from ..merge import folders
from ..repair import backup_manifest
from ..transcripts.tool_files import folders_of
from . import retention
from .config_files import edit_file


def found_tools(root: Path) -> list[FoundTool]:
    """List the tools that have files here. No file is opened."""
    exclusions = Exclusions(load_settings(root).exclude)
    tools = []
    for origin in sorted({source.origin for source in sources.registry().values()}):
        lister = walker.Walker(root, exclusions, failures=[])
        places = [walker.Place(folder, host="") for folder in folders_of(origin)]
        sizes = [status.st_size for place in places for _, status in lister.files(place)]
        if sizes:
            rule = retention.describe(origin)
            tools.append(FoundTool(origin=origin, files=len(sizes), bytes=sum(sizes), retention=rule))
    return tools


def usual_downloads_folder() -> Path | None:
    folder = user_downloads_path()
    # A Linux desktop with no such folder names the home folder in its place.
    return folder if folder.is_dir() and folder != Path.home() else None


def checked_folder(root: Path, name: str | Path) -> Path:
    """Return the folder as a setting holds it: absolute, since a service has another working folder."""
    folder = Path(os.path.abspath(os.path.expanduser(name)))
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder.")
    if folder.resolve().is_relative_to(root) or root.is_relative_to(folder.resolve()):
        raise UsageError(f"{folder} must be apart from the archive, which is at {root}.")
    return folder


def folder_setting(root: Path, name: str) -> Path | None:
    folder: Path | None = getattr(load_settings(root), name)
    return Path(os.path.abspath(folder.expanduser())) if folder else None


def set_folder(root: Path, name: str, folder: Path) -> None:
    """Write one setting. The comments and the layout of settings.toml stay."""
    if folder_setting(root, name) != folder:
        edit_file(root / "settings.toml", lambda settings: settings.update({name: str(folder)}))


def has_backup_in(folder: Path, *, encrypted: bool) -> bool:
    """Whether the folder holds a whole backup; with `encrypted`, an encrypted one."""
    return folders.is_backup(folder) and (not encrypted or backup_manifest.read(folder).key_id is not None)
