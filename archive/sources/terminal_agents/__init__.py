"""Qwen Code, Kimi Code, Kimi CLI, Grok Build, Mistral Vibe, DeepSeek Harness and OpenClaw."""

from ..contract import Source
from . import deepseek_harness, grok_build, kimi_cli, kimi_code, mistral_vibe, mistral_vibe_store, openclaw, qwen_code

SOURCES: tuple[Source, ...] = (
    *qwen_code.SOURCES,
    *kimi_code.SOURCES,
    *kimi_cli.SOURCES,
    *grok_build.SOURCES,
    *mistral_vibe.SOURCES,
    *mistral_vibe_store.SOURCES,
    *deepseek_harness.SOURCES,
    *openclaw.SOURCES,
)
