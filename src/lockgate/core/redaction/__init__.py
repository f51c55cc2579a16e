"""Finds secrets in text and data, and puts markers in their place. It lies here because every layer needs it."""
