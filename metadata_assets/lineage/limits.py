"""Sizes past which a statement is a gap. Real SQL stays far below them."""

MOST_CHARACTERS = 5_000_000
MOST_TOKENS = 500_000
MOST_NESTING = 100
MOST_STRUCT_NESTING = 12
MOST_COLUMNS = 20_000
# Columns built while tracing one statement. It bounds what the other limits miss, such as nested recursion.
MOST_WORK = 2_000_000


class NotTraced(Exception):
    """The statement as a whole cannot be traced. The message becomes the reason of its gap."""
