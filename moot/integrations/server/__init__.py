"""`moot serve`: debates behind OpenAI's chat protocol. It needs the `serve` extra."""
