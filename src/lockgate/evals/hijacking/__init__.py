"""Plays a worst-case model against an application, on stubs, and lists what an injection could do unasked."""
