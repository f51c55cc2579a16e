"""Threads, the queue of runs, and the workers that carry them out. Nothing here knows of HTTP."""
