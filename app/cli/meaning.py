"""The meaning command."""

from functools import partial

import click

from ...archive.config import load_settings
from .common import archive_root, command, counted, json_option, open_archive, print_outcome
from .progress import run_pass


@command()
@click.argument("action", type=click.Choice(["on", "off", "status"]), default="status")
@click.option("--model", help="With on: a model's name at Hugging Face, or its folder.")
@json_option
def meaning(action: str, model: str | None, as_json: bool) -> None:
    """Turn search by meaning on or off, or say how it stands.

    Turning it on downloads a small model once, and then syncs, which embeds the archive. That can
    be interrupted.
    """
    from ...archive.admin import meaning as switch
    from ...archive.pipeline import run

    if model and action != "on":
        raise click.UsageError("--model goes with `meaning on`.")
    root = archive_root()
    if action == "on":
        switch.turn_on(root, model)
        run_pass(partial(run.sync, root, []), as_json)
        if as_json:  # The pass has printed its summary.
            return
    elif action == "off":
        switch.turn_off(root)
    _print_status(load_settings(root).embedding_model, as_json)


def _print_status(model: str | None, as_json: bool) -> None:
    pending = open_archive().unembedded() if model else 0
    if not model:
        message = "Search by meaning is off. `threadkeep meaning on` turns it on."
    elif pending:
        message = f"Search by meaning is on, with {model}. `threadkeep sync` embeds {counted(pending, 'more message')}."
    else:
        message = f"Search by meaning is on, with {model}. Everything is embedded."
    print_outcome({"on": bool(model), "model": model, "pending": pending}, as_json, message)
