"""Helpers for testing agents with no model and no stored state."""
