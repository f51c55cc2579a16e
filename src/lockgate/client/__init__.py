"""Calls a Lockgate server."""
