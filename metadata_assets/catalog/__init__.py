"""The graph: what is known about datasets, who said it and when, and what a change reaches."""
