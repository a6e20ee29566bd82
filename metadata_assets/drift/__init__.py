"""Drift: changes that happened to a schema, and whether they broke something."""
