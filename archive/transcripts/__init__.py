"""Sessions and transcripts, as readers see them."""
