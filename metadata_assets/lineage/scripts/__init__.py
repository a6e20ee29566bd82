"""Statements, scripts and procedures.

SQLGlot parses queries well, but rejects or misreads many statements around them and nearly all procedural
code. So statements are cut into clauses by their tokens here, and only queries and expressions are parsed.
"""
