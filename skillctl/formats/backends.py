"""The model backends that a role may name. All speak OpenAI's chat protocol."""

from typing import NamedTuple


class KnownBackend(NamedTuple):
    # Empty when it has to be configured.
    base_url: str
    # The variables that its vendor's own clients read, the strongest first.
    key_variables: tuple[str, ...] = ()
    url_variables: tuple[str, ...] = ()
    # What goes after the address in such a variable.
    path: str = ""


def own_prefix(backend: str) -> str:
    """Give the prefix of the variables that configure a backend, known or not."""
    return f"SKILLCTL_{backend.upper().replace('-', '_')}"


BACKENDS = {
    "ollama": KnownBackend("http://localhost:11434/v1"),
    "claude": KnownBackend(
        "https://api.anthropic.com/v1",
        ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"),
        ("ANTHROPIC_BASE_URL",),
        "/v1",
    ),
    "openai": KnownBackend("https://api.openai.com/v1", ("OPENAI_API_KEY",), ("OPENAI_BASE_URL",)),
    "deepseek": KnownBackend(
        "https://api.deepseek.com", ("DEEPSEEK_API_KEY",), ("DEEPSEEK_BASE_URL",)
    ),
    "qwen": KnownBackend(
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        ("DASHSCOPE_API_KEY", "QWEN_API_KEY"),
        ("DASHSCOPE_BASE_URL", "QWEN_BASE_URL"),
    ),
    "gemini": KnownBackend(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        ("GOOGLE_GEMINI_BASE_URL", "GEMINI_BASE_URL", "GOOGLE_BASE_URL"),
        "/v1beta/openai",
    ),
    "forai": KnownBackend("", ("FORAI_API_KEY",), ("FORAI_BASE_URL",)),
}
