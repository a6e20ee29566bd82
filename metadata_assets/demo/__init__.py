"""The sample company, Fernwhistle Works. Everyone and everything in it is invented."""
