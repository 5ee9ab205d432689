"""The skills tool as plain functions. Frameworks make their schemas from hints and docstrings."""

from collections.abc import Callable
from typing import Any

from skillctl.runtime.skills_tool.actions import SkillActions


def skill_functions(actions: SkillActions) -> list[Callable[..., str]]:
    def answer(action: str, **arguments: Any) -> str:
        return actions.answer(action=action, **arguments)

    def search_skills(query: str) -> str:
        """Find the skills that fit a task. A skill is instructions for one kind of task.

        Args:
            query: The task, in plain words. Leave it empty to list every skill.
        """
        return answer("search", query=query) if query else answer("list")

    def read_skill(name: str, section: str | None = None, lines: str | None = None) -> str:
        """Get a skill's instructions, and the list of the files that it bundles.

        Args:
            name: The skill's exact name.
            section: Only the section with this title.
            lines: Only these lines, such as "120-200".
        """
        return answer("load", skill_name=name, section=section, lines=lines)

    def read_skill_file(
        name: str, path: str, section: str | None = None, lines: str | None = None
    ) -> str:
        """Read a file that a skill bundles.

        Args:
            name: The skill's exact name.
            path: A bundled file, as listed with the skill's instructions.
            section: Only the section with this title.
            lines: Only these lines, such as "120-200".
        """
        return answer("read", skill_name=name, path=path, section=section, lines=lines)

    # LangChain garbles a parameter that is called `args`.
    def run_skill_script(
        name: str, path: str, arguments: list[str] | None = None, input: str | None = None
    ) -> str:
        """Run a script that a skill bundles, and get its exit status, output and new files.

        It runs in a sandbox, in a working folder whose files stay for this conversation.

        Args:
            name: The skill's exact name.
            path: A bundled script, as listed with the skill's instructions.
            arguments: The script's arguments, one to an item. No shell reads them.
            input: Text for the script's standard input.
        """
        return answer("run", skill_name=name, path=path, args=arguments, input=input)

    readers: list[Callable[..., str]] = [search_skills, read_skill, read_skill_file]
    return [*readers, run_skill_script] if actions.workspace else readers
