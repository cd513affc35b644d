"""Real terminals: what they can show, the bytes that they send, and links that are slow."""
