"""Finds a model in genai-prices' bundled list, by its name and by who served it.

The list matches loosely, so `deepseek-r1:8b` would get the price of `deepseek-r1`. This module accepts a match only
where the name differs from the entry's by a date, a region or the like.
"""

import re
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo, Provider

_LOCAL_SERVER = re.compile(r"ollama|lm[-_ ]?studio|llama[-_.]?(?:cpp|file|server)|vllm|\bmlx\b|^(?:oss|jan|localai)$")
_FREE_NAME = re.compile(r"[-:/]free$")
# Tools' names for providers that the list would miss, or take for another provider.
_PROVIDER_ALIASES = {"azure": "azure", "kimi": "moonshotai", "z-ai": "zai", "z.ai": "zai", "zhipu": "zhipuai"}
# They sell other providers' models, so those providers' prices stand in where the list has none of theirs.
_RESELLER = re.compile(r"openrouter|opencode|copilot|cline|kilo|vercel|cursor")
# Nobody can run these on a machine of their own, so any server in front of them leads to their maker.
_CLOSED_MODEL = re.compile(r"claude|gemini|grok|gpt-\d|o\d")
_BEDROCK_ID = re.compile(r"[a-z-]+\.[a-z]")  # "anthropic.claude-…", "us.amazon.nova-…"
# Parts of a name that leave the model, and its price, the same.
_DECORATION = re.compile(
    r"""^(?:us|eu|apac|au|jp|in|ca)\.                                   # a Bedrock region
      | [-@](?:\d{8}|\d{4}-\d\d-\d\d|[01]\d-\d{4}|[01]\d-[0-3]\d|\d\d[0-3]\d|00\d)\b  # a date or a snapshot
      | -v\d(?::\d)?\b
      | [-@](?:latest|default|preview|customtools|1m|minimal|low|medium|high|xhigh)\b
      | [-:](?:beta|thinking)\b""",
    re.VERBOSE,
)
_WORD = re.compile(r"[a-z0-9]+")


class Listing(NamedTuple):
    entry: "ModelInfo"
    has_tier_prices: bool  # False where one provider's entry stands in for another's, whose tiers may differ.


def is_free(model: str, provider: str) -> bool:
    """Whether the model ran on the user's own machine, or is offered for nothing."""
    name = model.lower()
    server = _server_of(name, provider)
    if _LOCAL_SERVER.search(server):
        # A local server can also pass requests on to a paid service.
        return "cloud" not in server + name and not _CLOSED_MODEL.match(name.rpartition("/")[2])
    return bool(_FREE_NAME.search(name))


def find(model: str, provider: str) -> Listing | None:
    """Find the entry of whoever served the model, or else that of its maker. `provider` is "" if unknown."""
    from genai_prices.data_snapshot import get_snapshot

    snapshot = get_snapshot()
    name = model.lower().removesuffix("[1m]").removeprefix("models/")
    bare_name = name.rpartition("/")[2]
    server = _server_of(name, provider)
    if _LOCAL_SERVER.search(server):
        return None
    if _BEDROCK_ID.match(bare_name):
        server = "aws"
    seller = _provider_named(snapshot, server)

    # Without its prefix, a name on Bedrock shows no region. It gets the global price, which is the maker's.
    if seller and (seller.id != "aws" or _BEDROCK_ID.match(bare_name)):
        for spelling in (name, name.partition("/")[2], bare_name):
            entry = _entry_for(spelling, seller, snapshot)
            if entry:
                return Listing(entry, has_tier_prices=any(entry is own for own in seller.models))

    if server and not _RESELLER.search(server) and not _CLOSED_MODEL.match(bare_name):
        return None
    with suppress(LookupError):
        maker = snapshot.find_provider(bare_name, None, None)
        entry = _entry_for(bare_name, maker, snapshot)
        if entry:
            return Listing(entry, has_tier_prices=seller is None)
    return None


def _server_of(name: str, provider: str) -> str:
    """Name who served the request: the provider, or else the first part of a name such as `ollama/qwen3`."""
    if provider:
        return provider.lower()
    if name.startswith("accounts/fireworks/"):
        return "fireworks"
    if name.startswith("@cf/"):
        return "cloudflare"
    return name.partition("/")[0] if "/" in name else ""


def _provider_named(snapshot: "DataSnapshot", server: str) -> "Provider | None":
    aliases = [known for start, known in _PROVIDER_ALIASES.items() if server.startswith(start)]
    first_word = re.split("[-_]", server)[0]  # "zai-coding-plan", "fireworks_ai"
    for spelling in (*aliases, server, first_word):
        with suppress(LookupError):
            return snapshot.find_provider(None, spelling, None)
    return None


def _entry_for(name: str, provider: "Provider", snapshot: "DataSnapshot") -> "ModelInfo | None":
    if provider.id == "openai" and name.startswith("gpt-oss"):
        return None  # The list has a price for it, but OpenAI does not serve it.
    entry = provider.find_model(name, all_providers=snapshot.providers)
    if entry is None:
        return None
    if not isinstance(entry.prices, list) and entry.prices.input_mtok is None:
        return None  # A subscription includes it. We give list prices, whatever the plan.
    matches_loosely = entry.is_match(f"{name}-other") or entry.is_match(f"other-{name}")
    if matches_loosely and _words(_DECORATION.sub("", name)) - _words(entry.id):
        return None
    return entry


def _words(name: str) -> Counter[str]:
    return Counter(_WORD.findall(name.lower()))
