"""`tool(isolate=True)`: a body that runs in a worker process. Code goes out to it, and only data comes back."""
