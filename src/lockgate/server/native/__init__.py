"""The routes that are Lockgate's own."""
