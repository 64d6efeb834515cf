"""The files of Copilot CLI."""
