"""Harvesters: one module a kind of source, each producing the same plain facts."""
