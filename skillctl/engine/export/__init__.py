"""Packing skills into zips."""
