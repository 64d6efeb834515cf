"""The resume command."""

import click

from ...archive.transcripts.tool_files import is_folder_here
from .common import command, inert, json_option, open_archive, print_json, warn


@command()
@click.argument("session")
@json_option
def resume(session: str, as_json: bool) -> None:
    """Print the command that resumes a session in its folder, or a chat's address. It runs nothing."""
    archive = open_archive()
    found = archive.resume(session)
    if as_json:
        print_json(found)
        return
    if found.session_id != archive.session(session).session_id:
        warn("That is a subagent, so this resumes the session that it worked for.")
    if found.command and found.cwd and not is_folder_here(found.cwd):
        warn("The session's folder is not on this machine now.")
    if found.gone_advice:
        warn(found.gone_advice)
    click.echo(inert(found.command or found.url))
