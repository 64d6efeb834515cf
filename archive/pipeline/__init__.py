"""The stage list, and the pass that runs it."""
