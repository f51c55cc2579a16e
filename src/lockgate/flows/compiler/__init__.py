"""Turns a flow into a graph for the engine: its order, its limits and its nodes."""
