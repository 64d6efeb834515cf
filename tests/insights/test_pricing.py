"""Expected costs are worked out here from the providers' list prices."""

from datetime import UTC, datetime

import pytest
from builders import Claude, Codex
from helpers import one, rows

from threadkeep import ThreadkeepError


def costs(archive):
    return [cost for (cost,) in rows(archive, "SELECT round(cost_usd, 9) FROM usage ORDER BY occurred_at")]


def billed(home, *usages, model=Claude.model, start=datetime(2026, 3, 1, tzinfo=UTC)):
    chat = Claude(start=start)
    chat.model = model
    for usage in usages:
        chat.assistant("Done.", usage={"input_tokens": 0, "output_tokens": 0} | usage)
    chat.save(home)


def test_each_lane_has_its_own_price_and_a_one_hour_write_costs_more(archive, home):
    hour = {"cache_creation_input_tokens": 1000, "cache_creation": {"ephemeral_1h_input_tokens": 400}}
    lanes = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    billed(home, *({lane: 1000} for lane in lanes), hour)
    archive.sync()
    assert costs(archive) == [0.003, 0.015, 0.0003, 0.00375, 0.00465]
    savings = rows(archive, "SELECT round(cache_savings_usd, 9) FROM usage ORDER BY occurred_at")
    assert [saved for (saved,) in savings] == [0, 0, 0.0027, -0.00075, -0.00165]


def test_a_long_prompt_is_priced_at_the_higher_tier_cached_tokens_included(archive, home):
    billed(home, {"input_tokens": 200_000}, {"input_tokens": 1000, "cache_read_input_tokens": 200_000})
    archive.sync()
    assert costs(archive) == [0.6, 0.126]


def test_a_request_is_priced_at_the_rate_of_its_date(archive, home):
    for month in (5, 7):  # The price of o3 was cut in June 2025.
        run = Codex(start=datetime(2025, month, 1, tzinfo=UTC))
        run.model = "o3"
        run.ask("Think")
        run.spend(prompt=1_000_000, cached=0, output=0)
        run.save(home)
    archive.sync()
    assert costs(archive) == [10, 2]


def test_an_unknown_model_has_no_cost_until_the_user_prices_it(archive, home):
    billed(home, {"input_tokens": 1000, "output_tokens": 500}, model="home-grown-7b")
    archive.sync()
    assert one(archive, "SELECT cost_usd, unpriced_tokens FROM usage") == (None, 1500)
    report = archive.report()
    assert report.total["cost_usd"] is None
    assert "1,500 (home-grown-7b)" in report.caveats[0]
    archive.set_price("home-grown-7b", input=1, output=2)
    assert archive.report().total["cost_usd"] == pytest.approx(0.002)
    assert archive.report().caveats == []


def test_own_prices_apply_from_their_dates_and_can_be_taken_back(archive, home):
    for month in (1, 2, 3):
        billed(home, {"input_tokens": 1000}, start=datetime(2026, month, 15, tzinfo=UTC))
    archive.sync()
    archive.set_price(Claude.model, input=1, output=1, since="2026-02-01")
    archive.set_price(Claude.model, input=0, output=0, since="2026-03-01")
    assert costs(archive) == [0.003, 0.001, 0]
    archive.unset_price(Claude.model)
    assert costs(archive) == [0.003] * 3


@pytest.mark.parametrize("rate", [float("nan"), float("inf"), -1])
def test_a_price_that_is_no_amount_is_refused(archive, rate):
    with pytest.raises(ThreadkeepError, match="A price is"):
        archive.set_price("own", input=1, output=1, cache_read=rate)
