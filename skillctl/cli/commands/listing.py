import os

from skillctl.cli.describe import skill_json
from skillctl.cli.options import Archived
from skillctl.cli.session import Session
from skillctl.cli.terminal import short_path
from skillctl.operations.listing import list_archived, list_skills


def list_(session: Session, archived: Archived = False) -> None:
    """List the skills in the store.

    Examples:
        skillctl list
        skillctl list --archived
        skillctl list -g --json
    """
    out, store = session.out, session.store
    skills, problems = list_archived(store) if archived else list_skills(store)
    items = [skill_json(skill.name, skill.folder, skill.header) for skill in skills]
    if archived:
        items = [item | {"id": os.path.basename(item["path"])} for item in items]
    out.data(skills=items, problems=[{"path": p.path, "message": p.message} for p in problems])
    if out.as_json:
        return
    out.table(
        [
            [(i.get("id", i["name"]), "bold"), (i["version"] or "", "dim"), i["description"]]
            for i in items
        ]
    )
    for problem in problems:
        out.warn(f"{short_path(problem.path)}: {problem.message}. {problem.hint}")
    if not skills and not problems:
        kind = "archived skills" if archived else "skills"
        limited = "" if store.whitelist is None else " within the whitelist"
        out.note(f"No {kind} in {short_path(store.root)}{limited}.")
        if not archived and not limited:
            out.hint("Try `skillctl install github:anthropics/skills`.")
