"""Gets a model's files, from the Hugging Face hub or from a folder, and vouches for them.

`source` and `pins` need no extra. `files` imports the hub's client.
"""
