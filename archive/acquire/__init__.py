"""Stage 1: find source files and copy their new bytes into blobs."""
