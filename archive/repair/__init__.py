"""Bringing back what the durable tiers have lost."""
