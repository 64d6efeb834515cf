"""The setup command: from installed to archiving by itself."""

import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import click

from ...archive.admin import first_setup, mcp_registration, services
from ...archive.config import locate
from ...archive.errors import ThreadkeepError
from ...archive.pipeline import catch_up
from ...schemas.results import Summary
from ...schemas.setup import FoundTool, Job, SetupReport
from . import setup_sharing
from .common import archive_root, byte_size, command, counted, json_option, open_archive, print_json, warn
from .progress import Display
from .setup_dialogue import Dialogue

_JOB_PURPOSES = {
    "watch": "archive each change as it is written",
    "up": "run the nightly pass and the weekly backup",
}


@command()
@click.option("--yes", "-y", is_flag=True, help="Ask nothing: accept the service, MCP and the downloads folder.")
@click.option("--dry-run", is_flag=True, help="Say what --yes would do, and change nothing.")
@click.option("--service/--no-service", default=None, help="Whether to install the background services.")
@click.option("--mcp/--no-mcp", default=None, help="Whether to register the MCP server with each agent.")
@click.option("--downloads/--no-downloads", default=None, help="Whether to archive chat exports as you download them.")
@click.option("--downloads-folder", metavar="DIR", help="Where they land. By default, your downloads folder.")
@click.option("--backup-folder", metavar="DIR", help="Back up to this folder, now and each week.")
@click.option("--encrypt-backup", is_flag=True, help="Encrypt that backup with your key.")
@click.option("--shared-folder", metavar="DIR", help="Exchange with your other machines through this folder.")
@click.option("--key", metavar="KEY", help="The shared folder's key, a file that holds it, or - for standard input.")
@json_option
def setup(
    yes: bool,
    dry_run: bool,
    service: bool | None,
    mcp: bool | None,
    downloads: bool | None,
    downloads_folder: str | None,
    backup_folder: str | None,
    encrypt_backup: bool,
    shared_folder: str | None,
    key: str | None,
    as_json: bool,
) -> None:
    """Archive your history now, and keep doing so in the background.

    It asks before it changes anything outside the archive. Running it again changes nothing.
    """
    # Opening an older archive upgrades it, which a dry run must not.
    root = locate(click.get_current_context().meta.get("threadkeep.archive")) if dry_run else archive_root()
    downloads_path = _checked(root, downloads_folder)
    backup_path = _checked(root, backup_folder)
    shared_path = _checked(root, shared_folder)
    keyed_folder = shared_path or first_setup.folder_setting(root, "shared_folder")
    given_key = None if key is None else setup_sharing.given_key(key, keyed_folder)
    dialogue = Dialogue(yes=yes, dry_run=dry_run, as_json=as_json)

    report = SetupReport(archive=str(root), tools=first_setup.found_tools(root))
    _show_tools(dialogue, report.tools)
    with dialogue.step("ingest"):
        report.ingested = _ingest(dialogue, root)
    with dialogue.step("downloads"):
        _watch_downloads(dialogue, root, downloads_path, downloads)
    key_keeping = setup_sharing.KeyKeeping(dialogue)
    if given_key:
        with dialogue.step("key"):
            key_keeping.use(given_key)
    with dialogue.step("shared folder"):
        setup_sharing.share(dialogue, root, shared_path, key_keeping)
    with dialogue.step("backup"):
        _back_up(dialogue, root, backup_path, key_keeping, encrypt_backup)
    for client in mcp_registration.clients_here():
        with dialogue.step(f"mcp: {client.name}"):
            _register(dialogue, root, client, mcp)
    # They start last, so that they find the settings as they will stay.
    for job in services.JOBS if dry_run and backup_path else services.needed_jobs(root):
        with dialogue.step(f"service: {job}"):
            _install(dialogue, root, job, service)

    report.steps = dialogue.steps
    if as_json:
        print_json(report)
    if any(step.outcome == "failed" for step in report.steps):
        sys.exit(1)
    dialogue.say("\nNothing was changed." if dry_run else "\nTry `threadkeep search WORDS`, or `threadkeep serve`.")


def _checked(root: Path, folder: str | None) -> Path | None:
    return first_setup.checked_folder(root, folder) if folder else None


def _show_tools(dialogue: Dialogue, tools: list[FoundTool]) -> None:
    dialogue.say("Found on this machine:" if tools else "No agent has left any history on this machine yet.")
    for tool in tools:
        rule = tool.retention or "It is not known to delete them by itself."
        dialogue.say(f"  {tool.origin}: {counted(tool.files, 'file')}, {byte_size(tool.bytes)}. {rule}")
    dialogue.say("")


def _ingest(dialogue: Dialogue, root: Path, name: str = "ingest", what: str = "your sessions") -> Summary | None:
    if dialogue.dry_run:
        dialogue.report(name, "planned", f"archive what is new, in {root}.")
        return None
    with closing(Display()) as display:
        tally = catch_up.sync(root, observer=display)
    counts = f"{tally.new:,} new, {tally.updated:,} updated, {tally.unchanged:,} unchanged"
    has_news = tally.new or tally.updated
    dialogue.report(name, "done" if has_news else "unchanged", f"archive {what} in {root}: {counts}.")
    for failure in tally.failed:
        dialogue.report(name, "failed", f"could not read {failure.path}: {failure.error}")
    return Summary(**vars(tally))


def _watch_downloads(dialogue: Dialogue, root: Path, named: Path | None, chosen: bool | None) -> None:
    present = first_setup.folder_setting(root, "downloads_folder")
    folder = named or present or first_setup.usual_downloads_folder()
    if folder is None:
        dialogue.report("downloads", "skipped", "no downloads folder was found. To name one: --downloads-folder DIR.")
        return
    detail = f"archive the chat exports that land in {folder}."
    if folder == present:
        dialogue.report("downloads", "unchanged", detail)
        return
    if named and chosen is None:
        chosen = True
    question = f"Archive the exports of ChatGPT, Claude.ai and others that land in {folder}? Nothing else is copied."
    if not dialogue.agrees(question, chosen):
        dialogue.report("downloads", "skipped", detail)
        return
    dialogue.carry_out("downloads", detail, partial(first_setup.set_folder, root, "downloads_folder", folder))
    if not dialogue.dry_run:
        _ingest(dialogue, root, "ingest: downloads", "the exports that are there already,")


def _back_up(
    dialogue: Dialogue, root: Path, named: Path | None, key_keeping: setup_sharing.KeyKeeping, encrypt: bool
) -> None:
    """Make the first backup, and set its folder for the weekly one."""
    present = first_setup.folder_setting(root, "backup_folder")
    folder = named or present or _checked(root, dialogue.text("A folder for backups, on another disk (Enter for none)"))
    if folder is None:
        dialogue.report("backup", "skipped", "no backup folder. To name one: --backup-folder DIR.")
        return
    if not (encrypt or named or present):
        encrypt = dialogue.opts_in("Encrypt the backup? Only your key can then restore it.")
    detail = f"back up to {folder}, encrypted." if encrypt else f"back up to {folder}."
    if folder == present and first_setup.has_backup_in(folder, encrypted=encrypt):
        dialogue.report("backup", "unchanged", detail)
        return
    if encrypt:
        key_keeping.settle()

    def back_up() -> None:
        # The backup comes first, so that a folder which it refuses is not set.
        open_archive().backup(folder, encrypt=encrypt, observer=Display())
        first_setup.set_folder(root, "backup_folder", folder)

    dialogue.carry_out("backup", detail, back_up)


def _register(dialogue: Dialogue, root: Path, client: mcp_registration.Client, chosen: bool | None) -> None:
    name = f"mcp: {client.name}"
    detail = f"let {client.name} search the archive, by MCP ({client.file})."
    question = f"Let {client.name} search the archive? What it reads goes to its model. This edits {client.file}."
    if chosen is not False and mcp_registration.is_registered(root, client):
        dialogue.report(name, "unchanged", detail)
    elif dialogue.agrees(question, chosen):
        dialogue.carry_out(name, detail, partial(mcp_registration.register, root, client))
    else:
        dialogue.report(name, "skipped", detail)


def _install(dialogue: Dialogue, root: Path, job: Job, chosen: bool | None) -> None:
    name = f"service: {job}"
    purpose = f"{_JOB_PURPOSES[job]}, in the background"
    if chosen is False:
        dialogue.report(name, "skipped", f"{purpose}. For that: `threadkeep service install {job}`.")
        return
    state = services.state(root, job)
    detail = f"{purpose} ({state.file})."
    if services.is_in_order(state):
        dialogue.report(name, "unchanged", detail)
        return
    try:
        services.check(root, job)
    except ThreadkeepError as obstacle:  # As in a container, or where the user has a service of their own.
        if chosen:
            raise
        dialogue.report(name, "skipped", f"{purpose}. {obstacle}")
        warn(f"Warning: the {job} service was not installed.")
        return
    if dialogue.agrees(f"Have {state.manager} {purpose}? This writes {state.file}.", chosen):
        dialogue.carry_out(name, detail, partial(services.install, root, job))
        return
    dialogue.report(name, "skipped", detail)
    if job == "watch":
        warn("Without the watcher, run `threadkeep sync` before your agents delete their transcripts.")
