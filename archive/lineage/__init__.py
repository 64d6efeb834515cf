"""Convergence of sessions: owners, parents, main paths, titles and projects."""
