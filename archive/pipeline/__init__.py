"""The stages, the graph that orders them, and the pass that runs it."""
