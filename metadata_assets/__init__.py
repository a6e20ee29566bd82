"""Assay: what a change will break, where a column came from, and which record is the true one."""

__version__ = "0.1.0"
