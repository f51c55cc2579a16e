"""Flows that the server keeps: their projects, versions and sharing, and how they become targets."""
