"""What MLC learns: a team and its networks.

Shapes are [debate, round, agent, candidate, feature], in that order.
"""
