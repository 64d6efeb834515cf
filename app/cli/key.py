"""The key command."""

import sys

import click

from ...archive.errors import UsageError
from ...archive.merge import keys
from ...archive.store.encryption import key_in_use
from .common import command, warn


@command(cls=click.Group)
def key() -> None:
    """Make, show or set the key that encrypts the shared folder and backups."""


@command("new", parent=key)
def new() -> None:
    """Make your first key, and print it for you to save."""
    if keys.read_key():
        raise UsageError(f"This machine has a key already, in {keys.key_file()}. `threadkeep key show` prints it.")
    click.echo(keys.make_key())
    warn("Save this key now, in a password manager or on paper. If it is lost, so is all that it encrypts.")


@command("show", parent=key)
def show() -> None:
    """Print the key, to save it or to give it to another machine."""
    click.echo(key_in_use())


@command("set", parent=key)
def set_key() -> None:
    """Use a key that you saved. It is asked for, or read from standard input, so that no shell history has it."""
    text = click.prompt("Your key", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.read()
    keys.store_key(text)
    click.echo(f"The key is in use, and is stored in {keys.key_file()}.")
