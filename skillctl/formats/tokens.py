"""An estimate of tokens that needs no tokenizer."""


def estimate_tokens(text: str) -> int:
    """Count a token for about four ASCII characters, and one for most others."""
    plain = len(text.encode("ascii", "ignore"))
    return (plain + 3) // 4 + len(text) - plain
