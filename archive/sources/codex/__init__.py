"""The files of Codex."""
