"""Offers agents and tools to other programs."""
