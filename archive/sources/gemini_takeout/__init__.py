"""Gemini in Google's Takeout."""
