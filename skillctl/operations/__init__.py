"""A module for each verb. Each takes a store and options, returns data, and never prints."""
