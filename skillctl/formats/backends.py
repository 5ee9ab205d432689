"""The model backends that a role may name. All speak OpenAI's chat protocol."""

from typing import NamedTuple


class KnownBackend(NamedTuple):
    # Empty when it has to be configured.
    base_url: str
    # Its usual variables are this followed by _API_KEY and _BASE_URL.
    prefixes: tuple[str, ...] = ()


def own_prefix(backend: str) -> str:
    """Give the prefix of the variables that configure a backend, known or not."""
    return f"SKILLCTL_{backend.upper().replace('-', '_')}"


BACKENDS = {
    "ollama": KnownBackend("http://localhost:11434/v1"),
    "claude": KnownBackend("https://api.anthropic.com/v1", ("ANTHROPIC",)),
    "openai": KnownBackend("https://api.openai.com/v1", ("OPENAI",)),
    "deepseek": KnownBackend("https://api.deepseek.com", ("DEEPSEEK",)),
    "qwen": KnownBackend(
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", ("DASHSCOPE", "QWEN")
    ),
    "gemini": KnownBackend(
        "https://generativelanguage.googleapis.com/v1beta/openai", ("GEMINI", "GOOGLE")
    ),
    "forai": KnownBackend("", ("FORAI",)),
}
