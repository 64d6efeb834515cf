"""Commands for the user's own prices."""

from typing import Any

import click

from .common import command, json_option, local_time, open_archive, print_json, print_table, warn


@command(cls=click.Group)
def price() -> None:
    """Set your own price for a model. It applies at once, with no re-parse."""


@command("set", parent=price)
@click.argument("model")
@click.option("--input", type=float, required=True, help="For input that is not cached.")
@click.option("--output", type=float, required=True, help="For output, reasoning included.")
@click.option("--cache-read", type=float, help="By default, the input price.")
@click.option("--cache-write", type=float, help="By default, the input price.")
@click.option("--cache-write-1h", type=float, help="By default, the cache write price.")
@click.option("--since", metavar="WHEN", help="Earlier requests keep the price that they had.")
def set_price(model: str, **rates: Any) -> None:
    """Price MODEL, in US dollars per million tokens.

    MODEL is a `price_name` of the `usage` view: a model's name, that name and a tier
    (`gpt-5.5:flex`), or `unnamed` for the requests that name no model.
    """
    open_archive().set_price(model, **rates)


@command("unset", parent=price)
@click.argument("model")
def unset_price(model: str) -> None:
    """Go back to the built-in price."""
    if not open_archive().unset_price(model):
        raise click.ClickException("You have set no price for that model.")


@command("list", parent=price)
@json_option
def list_prices(as_json: bool) -> None:
    """List the prices that you have set."""
    prices = open_archive().own_prices()
    if as_json:
        print_json(prices)
    elif prices:
        shown = [row | {"since": local_time(row["since"])} for row in prices]
        print_table(list(shown[0]), [list(row.values()) for row in shown])
    else:
        warn("You have set no prices.")
