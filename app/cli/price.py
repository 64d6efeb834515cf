"""Commands for the user's own prices."""

from typing import Any

import click

from threadkeep.cli.common import archive_option, json_option, local_time, open_archive, print_json, print_table

_DOLLARS = click.FloatRange(0, 1e6)


@click.group()
@archive_option
def price() -> None:
    """Set your own price for a model. It applies at once, with no re-parse."""


@price.command("set")
@click.argument("model")
@click.option("--input", type=_DOLLARS, required=True)
@click.option("--output", type=_DOLLARS, required=True)
@click.option("--cache-read", type=_DOLLARS, help="By default, the input price.")
@click.option("--cache-write", type=_DOLLARS, help="By default, the input price.")
@click.option("--cache-write-1h", type=_DOLLARS, help="By default, the cache write price.")
@click.option("--since", metavar="WHEN", help="Earlier requests keep the price that they had.")
@archive_option
def set_price(model: str, **rates: Any) -> None:
    """Price MODEL, as the `usage` view names it, in US dollars per million tokens."""
    open_archive().set_price(model, **rates)


@price.command("unset")
@click.argument("model")
@archive_option
def unset_price(model: str) -> None:
    """Go back to the built-in price."""
    if not open_archive().unset_price(model):
        raise click.ClickException("You have set no price for that model.")


@price.command("list")
@json_option
@archive_option
def list_prices(as_json: bool) -> None:
    """List the prices that you have set."""
    prices = open_archive().own_prices()
    if as_json:
        print_json(prices)
    elif prices:
        print_table(list(prices[0]), (list((row | {"since": local_time(row["since"])}).values()) for row in prices))
