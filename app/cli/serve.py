"""The serve command."""

import click

from ...archive.loopback import listen
from .common import (
    command,
    open_archive,
    warn,
)

USUAL_PORT = 7733
_ANY_PORT = 0


@command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help=f"By default {USUAL_PORT}, or any free port if that is taken.",
)
@click.option("--open", "open_browser", is_flag=True, help="Open the reader in your browser.")
@click.option("--watch", is_flag=True, help="Also archive each change as it is written, as `sync --watch` does.")
def serve(port: int | None, open_browser: bool, watch: bool) -> None:
    """Read, search and chart the archive in a browser, on this machine only.

    The address that it prints holds a token, new at each start unless THREADKEEP_TOKEN sets one.
    """
    from ..web.guard import choose_token
    from ..web.server import run, running
    from .progress import run_watcher

    archive = open_archive()
    token = choose_token()
    listener = listen([USUAL_PORT, _ANY_PORT] if port is None else [port])
    host, port = listener.getsockname()
    address = f"http://{host}:{port}/?token={token}"
    click.echo(address)
    warn("Open that address to read your archive. Press Ctrl+C to stop.")
    if open_browser:
        click.launch(address)
    if not watch:
        run(archive, listener, token)
        return
    with running(archive, listener, token):
        run_watcher(lambda display, report: archive.watch(observer=display, on_pass=report), as_json=False)
