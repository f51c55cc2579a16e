"""OpenAI's chat protocol, for the `openai` package and chat front ends."""
