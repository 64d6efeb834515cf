"""SQL, and the prices that it uses."""

from typing import TYPE_CHECKING, Any

from ...archive.errors import UsageError
from ...archive.store import prices
from ...archive.times import to_datetime
from ...archive.transcripts.filters import Moment, moment
from ...archive.zones import chosen_zone
from .base import Base

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

    from ...archive.analytics.sql_process import Parameters


class Querying(Base):
    def sql(self, query: str, parameters: "Parameters" = None) -> "pl.DataFrame":
        """Run read-only DuckDB SQL over the views, and return a Polars frame."""
        import polars as pl

        return pl.DataFrame(self.arrow(query, parameters))

    def arrow(
        self,
        query: str,
        parameters: "Parameters" = None,
        *,
        confined: bool = False,
        max_rows: int | None = None,
        timeout: float | None = None,
    ) -> "pa.Table":
        """As `sql`, but an Arrow table. A `confined` query can read no other file and load no extension."""
        return self._sql.query(query, parameters, confined=confined, max_rows=max_rows, timeout=timeout)

    def set_price(
        self,
        model: str,
        *,
        input: float,
        output: float,
        cache_read: float | None = None,
        cache_write: float | None = None,
        cache_write_1h: float | None = None,
        since: Moment | None = None,
    ) -> None:
        """Price a model yourself, in US dollars per million tokens. Cache lanes default to the input price."""
        read, write = (input if rate is None else rate for rate in (cache_read, cache_write))
        hour = write if cache_write_1h is None else cache_write_1h
        if not all(0 <= rate <= 1e6 for rate in (input, output, read, write, hour)):
            raise UsageError("A price is a number of dollars from 0 to 1,000,000.")
        prices.set_price(
            self.root,
            prices.Price(
                model, moment(since, chosen_zone(self.root)) if since else 0, input, output, read, write, hour
            ),
        )

    def unset_price(self, model: str) -> bool:
        """Go back to the built-in price. False if you had set none."""
        return bool(prices.unset_price(self.root, model))

    def own_prices(self) -> list[dict[str, Any]]:
        """The prices that you have set."""
        return [price._asdict() | {"since": to_datetime(price.since or None)} for price in prices.prices(self.root)]
