"""The one pass: checks find the facts, `severity` grades them, and commands show some of them."""
