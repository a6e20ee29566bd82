"""Sizes past which a statement is a gap. Real SQL stays far below them."""

MAX_CHARACTERS = 5_000_000
MAX_TOKENS = 500_000
MAX_NESTING = 100
MAX_STRUCT_NESTING = 12
MAX_COLUMNS = 20_000
# Columns built while tracing one statement. It bounds what the other limits miss, such as nested recursion.
MAX_WORK = 2_000_000


class NotTraced(Exception):
    """The statement as a whole cannot be traced. The message becomes the reason of its gap."""
