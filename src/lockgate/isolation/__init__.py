"""Where application code runs, and how a run waits for it: inline, on worker threads or on an event loop."""
