"""Where skills come from. Every source lists and reads files; the rest is written once."""
