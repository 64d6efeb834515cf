"""The files of Gemini CLI."""
