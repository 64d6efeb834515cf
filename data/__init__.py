"""A small invented history for `threadkeep demo`."""
