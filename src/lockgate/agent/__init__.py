"""`Agent`: a model, its tools and the loop between them, as a graph behind the gate."""
