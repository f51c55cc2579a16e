"""The support bot's evaluation suite."""
