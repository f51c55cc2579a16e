"""Flows within flows: finding them before a run, and running them inside one."""
