"""Expected costs are worked out here from the providers' list prices."""

from datetime import UTC, datetime

import pytest
from builders import Claude, Codex
from helpers import one, rows

from threadkeep import ThreadkeepError
from threadkeep.archive.insights import prices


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


def rate_of(model, provider="", tier="", on=datetime(2026, 9, 10, tzinfo=UTC)):
    """The one rate for a short prompt on that day, or None."""
    at = on.timestamp() * 1e6
    rates = [
        rate
        for scope, rate in prices.rates_of(model, provider, tier)
        if scope.since <= at < scope.until and scope.from_second == 0 and scope.above < 0
    ]
    assert len(rates) <= 1
    return rates[0] if rates else None


@pytest.mark.parametrize(
    ("model", "provider", "input_and_output"),
    [
        ("global.anthropic.claude-sonnet-4-6", "amazon-bedrock", (3, 15)),
        ("us.anthropic.claude-opus-4-6-v1", "", (5.5, 27.5)),
        ("arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-opus-4-6-v1", "", (5.5, 27.5)),
        ("bedrock/eu.anthropic.claude-sonnet-4-5-20250929-v1:0", "litellm", (3.3, 16.5)),
        ("claude-sonnet-4-5-20250929", "amazon-bedrock", (3, 15)),
        ("claude-sonnet-4-5@20250929", "google-vertex-anthropic", (3, 15)),
        ("claude-opus-4-1@20250805", "google-vertex", (15, 75)),
        ("claude-opus-5[1m]", "", (5, 25)),
        ("gpt-5", "azure-openai-responses", (1.25, 10)),
        ("anthropic/claude-sonnet-4.5", "openrouter", (3, 15)),
        ("openrouter/anthropic/claude-opus-4.6-fast", "", (30, 150)),
        ("models/gemini-2.5-pro-preview-05-06", "", (1.25, 10)),
        ("gpt-5.3-codex", "my-proxy", (1.75, 14)),
        ("gpt-4.1", "github-copilot", (2, 8)),
        ("kimi-k2.5", "opencode", (0.6, 3)),
        ("glm-5", "zai-coding-plan", (1, 3.2)),
    ],
)
def test_a_model_has_the_price_of_whoever_served_it(model, provider, input_and_output):
    rate = rate_of(model, provider)
    assert (rate.input, rate.output) == input_and_output


@pytest.mark.parametrize(
    ("model", "provider"),
    [
        ("deepseek-r1:8b", "ollama"),
        ("ollama_chat/deepseek-r1", ""),
        ("openai/gpt-oss-20b", "lmstudio"),
        ("deepseek/deepseek-r1:free", "openrouter"),
        ("kimi-k2.5-free", ""),
    ],
)
def test_a_local_or_free_model_costs_nothing(model, provider):
    assert rate_of(model, provider) == (0, 0, 0, 0, 0)


@pytest.mark.parametrize(
    ("model", "provider"),
    [
        ("deepseek-r1:8b", ""),
        ("deepseek-r1:latest", ""),
        ("deepseek-r1-distill-qwen-7b", ""),
        ("deepseek-r1", "box-in-the-attic"),
        ("gpt-oss-120b", ""),
        ("kimi-k2.5:cloud", "ollama"),
        ("claude-sonnet-4-5", "ollama"),
        ("claude-opus-4-10", ""),
        ("claude-opus-4-6-fast", "anthropic"),
        ("gemini-2.5-pro-tuned-for-us", "google"),
    ],
)
def test_no_model_gets_the_price_of_one_with_a_similar_name(model, provider):
    assert rate_of(model, provider) is None


@pytest.mark.parametrize(
    ("model", "provider", "tier", "input_price"),
    [
        ("claude-opus-5", "", "fast", 10),
        ("claude-opus-4-6", "", "fast", 30),
        ("claude-opus-5", "anthropic", "batch", 2.5),
        ("gpt-5.5", "openai-codex", "priority", 12.5),
        ("gpt-5.5", "my-proxy", "flex", 2.5),
        ("gpt-5.5", "azure", "priority", None),
        ("gpt-5.5", "openai", "scale", None),
        ("claude-sonnet-4-5", "", "fast", None),
    ],
)
def test_a_tier_has_its_own_price_or_none(model, provider, tier, input_price):
    rate = rate_of(model, provider, tier)
    assert (rate and rate.input) == input_price


def test_a_tiers_price_does_not_reach_back_past_a_change_of_the_standard_price():
    assert rate_of("o3", tier="flex", on=datetime(2025, 7, 1, tzinfo=UTC)).input == 1
    assert rate_of("o3", tier="flex", on=datetime(2025, 5, 1, tzinfo=UTC)) is None


def test_claudes_one_hour_write_costs_twice_its_input_at_a_reseller_too():
    rate = rate_of("anthropic/claude-sonnet-4.6", "openrouter")
    assert (rate.cache_write, rate.cache_write_1h) == (3.75, 6)


def test_a_tier_is_priced_apart_by_the_list_and_by_the_user(archive, home):
    billed(home, {"input_tokens": 1000}, model="claude-opus-5")
    archive.sync()
    fast = {"input_tokens": 1000, "speed": "fast"}
    billed(home, fast, model="claude-opus-5", start=datetime(2026, 3, 2, tzinfo=UTC))
    billed(home, fast, start=datetime(2026, 3, 3, tzinfo=UTC))
    archive.sync()
    assert costs(archive) == [0.005, 0.01, None]
    assert f"({Claude.model}:fast)" in archive.report().caveats[0]
    archive.set_price("claude-opus-5", input=1, output=1)
    archive.set_price(f"{Claude.model}:fast", input=7, output=7)
    assert costs(archive) == [0.001, 0.01, 0.007]


def test_requests_that_name_no_model_are_priced_as_the_report_advises(archive, home):
    run = Codex()
    run.say("user", "Think")
    run.spend(prompt=1000, cached=0, output=0)
    run.save(home)
    archive.sync()
    assert one(archive, "SELECT model, price_name, cost_usd FROM usage") == (None, "unnamed", None)
    assert "(unnamed)" in archive.report().caveats[0]
    archive.set_price("unnamed", input=2, output=2)
    assert costs(archive) == [0.002]
    assert archive.report().caveats == []
