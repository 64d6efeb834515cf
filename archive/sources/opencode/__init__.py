"""The files of OpenCode."""
