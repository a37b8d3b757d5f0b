"""Every word that a model is sent, as templates that a user can override."""

from moot.prompts.library import Prompts

__all__ = ["Prompts"]
