"""From chosen skills to a plan that installs them."""
