"""What a step works with: the state, the resources, the budget and the counted call."""
