"""What CMAD learns: a generator or a library of strategies, and the selection of diverse ones."""
