"""The program that stays outside a sandbox, starts it, measures it, and kills it.

It runs in a process of its own, so that the limits hold whatever the application is doing. Every job waits for it
to start, so it imports little, and only the standard library and its own modules.
"""
