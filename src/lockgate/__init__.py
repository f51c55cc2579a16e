"""Lockgate: durable LLM agents and graphs that stay safe when the model is hijacked."""
