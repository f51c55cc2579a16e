"""The LangGraph server protocol, as `langgraph-sdk` speaks it."""
