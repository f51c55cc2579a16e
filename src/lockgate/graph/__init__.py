"""The graph engine: a builder, the frozen plan that it compiles to, and one scheduler under two drivers."""
