"""Raw text to comparable values, by meaning. A value that says nothing becomes null."""
