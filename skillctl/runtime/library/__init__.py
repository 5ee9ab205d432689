"""The skills on offer to one agent, and what is inside them."""
