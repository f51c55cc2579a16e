"""A run's results as files: JUnit XML for CI, and a page for people."""
