"""A module for each verb. Each takes a store, returns one result, and never prints."""
