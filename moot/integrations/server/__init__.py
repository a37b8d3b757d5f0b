"""`moot serve`: debates behind OpenAI's chat protocols. It needs the `serve` extra."""
