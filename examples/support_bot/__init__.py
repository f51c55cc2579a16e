"""A support bot inside a FastAPI app, whose larger refunds staff approve."""
