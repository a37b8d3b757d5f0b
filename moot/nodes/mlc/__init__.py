"""The steps of MLC: what its networks observe, and the choices that they make."""
