"""Secrets: handing them to tools, and keeping them from everything else."""
