"""Files that are generated from the CLI. Run this to rewrite them; the tests compare them."""

from support import ROOT, cli


def expected_files():
    scripts = {
        "bash": "skillctl.bash",
        "zsh": "_skillctl",
        "fish": "skillctl.fish",
        "powershell": "skillctl.ps1",
    }
    return {f"completions/{file}": cli("completions", shell).out for shell, file in scripts.items()}


if __name__ == "__main__":
    for path, content in expected_files().items():
        (ROOT / path).write_text(content, encoding="utf-8", newline="\n")
