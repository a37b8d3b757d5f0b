"""MLC's torch modules. Shapes are [debate, round, agent, candidate, feature], in that order."""
