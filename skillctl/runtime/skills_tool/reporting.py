"""What a model is told of a script that it ran."""

from skillctl.formats.encoding import well_formed
from skillctl.formats.tokens import estimate_tokens
from skillctl.runtime.scripts.running import ScriptResult
from skillctl.runtime.skills_tool import firewall


def report_of(result: ScriptResult, name: str, path: str, budget: int) -> str:
    """Describe a run: its exit status, and then its output and files inside the firewall's tag."""
    status = f"Exit status {result.returncode}."
    if result.exceeded:
        status += f" The script was ended, since it passed the limit on {result.exceeded}."
    title = f"Files made or changed, in {result.work_dir}"
    notes = firewall.file_list(title, result.files, budget // 5)
    if result.hint:
        notes += ["[For the user, who alone can add packages:]", result.hint]
    room = max(budget - estimate_tokens("\n".join(notes)), budget // 2)
    # Each stream has half of the room, and also what the other does not use.
    for_errors = max(room // 2, room - estimate_tokens(result.stdout))
    for_output = max(room // 2, room - estimate_tokens(result.stderr))
    lines = [
        *_stream("stdout", result.stdout, for_output),
        *_stream("stderr", result.stderr, for_errors),
        *notes,
    ]
    if not lines:
        return f"{status} It printed nothing, and made no file."
    told = firewall.delimited("\n".join(lines), name=name, file=path, origin="script output")
    return well_formed(f"{status}\n{told}")


def _stream(title: str, text: str, budget: int) -> list[str]:
    return [f"[{title}:]", firewall.both_ends(text, budget).rstrip("\n")] if text else []
