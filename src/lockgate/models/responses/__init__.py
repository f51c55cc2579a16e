"""OpenAI's Responses protocol, used without state on the server."""
