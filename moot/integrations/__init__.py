"""A debate as a LangChain tool, a LangChain chat model or an OpenAI-compatible server."""
