"""Keeps an LLM agent's conversation inside a token budget, and loses nothing."""
