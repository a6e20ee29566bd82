"""JSON escapes an emoji as two halves. PyYAML leaves them apart, and any parser lets a lone half through."""


def mend_surrogates(text: str) -> str:
    """Joins the pairs. A half alone is no character, and becomes U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
