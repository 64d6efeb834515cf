"""Where Qwen Code, Kimi, Grok Build, Mistral Vibe, DeepSeek Harness and OpenClaw keep their history."""

import json
from pathlib import Path

from .base import Environment, Finder

OPENCLAW_HOMES = (".openclaw", ".clawdbot", ".moltbot")


def _chosen(home: Path, setting: object) -> Path | None:
    """Return the folder that a variable or a setting names. A relative one lies in some project, so it gives None."""
    if not isinstance(setting, str) or not setting:
        return None
    folder = home / setting[2:] if setting == "~" or setting.startswith(("~/", "~\\")) else Path(setting)
    return folder if folder.is_absolute() else None


def _tool_home(home: Path, environment: Environment, variable: str, usual: str) -> Path:
    return _chosen(home, environment.get(variable)) or home / usual


def qwen_code(home: Path, environment: Environment) -> list[Path]:
    own = _tool_home(home, environment, "QWEN_HOME", ".qwen")
    moved = _chosen(home, environment.get("QWEN_RUNTIME_DIR") or _qwen_setting(own))
    roots = dict.fromkeys([own, moved or own])
    # Early releases kept their chats in tmp/, which also has shell history and programs.
    return [*(root / "projects" for root in roots), *sorted(own.glob("tmp/*/chats"))]


def _qwen_setting(own: Path) -> object:
    try:
        return json.loads((own / "settings.json").read_bytes())["advanced"]["runtimeOutputDir"]
    except (OSError, ValueError, LookupError, TypeError):
        return None


def kimi_code(home: Path, environment: Environment) -> list[Path]:
    return [_tool_home(home, environment, "KIMI_CODE_HOME", ".kimi-code") / "sessions"]


def kimi_cli(home: Path, environment: Environment) -> list[Path]:
    own = _tool_home(home, environment, "KIMI_SHARE_DIR", ".kimi")
    return [own / "sessions", own / "kimi.json"]


def grok_build(home: Path, environment: Environment) -> list[Path]:
    return [_tool_home(home, environment, "GROK_HOME", ".grok") / "sessions"]


def mistral_vibe(home: Path, environment: Environment) -> list[Path]:
    own = _tool_home(home, environment, "VIBE_HOME", ".vibe")
    usual = own / "logs" / "session"
    return list(dict.fromkeys([usual, _chosen(home, _vibe_setting(own)) or usual]))


def _vibe_setting(own: Path) -> object:
    try:
        text = (own / "config.toml").read_text("utf-8")
        import tomllib  # Only those who have the tool pay for loading it.

        return tomllib.loads(text)["session_logging"]["save_dir"]
    except (OSError, ValueError, LookupError, TypeError):
        return None


def deepseek_harness(home: Path, environment: Environment) -> list[Path]:
    return [_tool_home(home, environment, "DSH_HOME", ".dsh") / "sessions"]


def openclaw_homes(home: Path, environment: Environment) -> list[Path]:
    """Return OpenClaw's own folder, then those of its former names."""
    base = _chosen(home, environment.get("OPENCLAW_HOME")) or home
    profile = environment.get("OPENCLAW_PROFILE", "default")
    usual = base / (".openclaw" if profile in ("", "default") else f".openclaw-{profile}")
    own = _chosen(base, environment.get("OPENCLAW_STATE_DIR")) or usual
    return list(dict.fromkeys([own, *(base / name for name in OPENCLAW_HOMES)]))


def openclaw(home: Path, environment: Environment) -> list[Path]:
    """Return each agent's sessions. The folders around them hold its logins."""
    homes = openclaw_homes(home, environment)
    found = [folder for own in homes for folder in sorted(own.glob("agents/*/sessions"))]
    return list(dict.fromkeys([homes[0] / "agents" / "main" / "sessions", *found]))


FINDERS: tuple[Finder, ...] = (qwen_code, kimi_code, kimi_cli, grok_build, mistral_vibe, deepseek_harness, openclaw)
