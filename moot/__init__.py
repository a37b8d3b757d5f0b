"""Moot: multi-agent debate on LangGraph."""
