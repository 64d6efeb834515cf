"""The files of Claude Code."""
