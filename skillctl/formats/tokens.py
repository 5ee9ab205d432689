"""An estimate of tokens that needs no tokenizer."""


def estimate_tokens(text: str) -> int:
    """About four ASCII characters make a token; most other characters cost one each."""
    plain = len(text.encode("ascii", "ignore"))
    return (plain + 3) // 4 + len(text) - plain
