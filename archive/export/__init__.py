"""Text that leaves the archive: exports, context packs and the masking of secrets."""
