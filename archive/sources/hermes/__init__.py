"""The files of Hermes."""
