"""The OpenAI Chat Completions protocol, which Ollama, vLLM and llama.cpp also speak."""
