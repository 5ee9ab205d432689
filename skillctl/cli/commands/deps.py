from typing import Any

from skillctl.base.report import some
from skillctl.cli.options import ALLOW_BUILDS, DRY_RUN, WITH, skill_argument
from skillctl.cli.output import Output
from skillctl.cli.parameters import flag, repeated, takes
from skillctl.cli.render import kind_of, mention_siblings
from skillctl.cli.session import Session
from skillctl.cli.terminal import columns, one_line, tree_branch, width_of
from skillctl.engine.needs.status import NeedStatus, pip_hint
from skillctl.operations import deps as operation

# More of a skill's optional needs than this are counted, and listed only with -v.
_MOST_OPTIONAL = 8
# Keeps a very long chain of skills within Python's limit on recursion.
_DEEPEST_INDENT = 400


@takes(
    skill_argument("names", "[NAME]...", "Skills or sources; by default all."),
    flag("--install", "Install their declared Python packages for `skillctl run`."),
    WITH,
    repeated("--without PACKAGE", "Drop a package that --with added."),
    flag("--save", "Keep the added packages in skillctl.toml, for your team."),
    ALLOW_BUILDS,
    DRY_RUN,
)
def deps(session: Session, install: bool, **flags: Any) -> None:
    """Show what skills need, and what is missing.

    A skill may need other skills, files, programs, variables and Python packages. skillctl finds
    them by reading the skill, and runs nothing of it. A need that the author did not declare is
    inferred, and may be wrong.

    A coding agent runs scripts with your own Python, so give it packages with pip. `skillctl run`
    has a private environment for each skill, which --install fills.

    Examples:
        skillctl deps
        skillctl deps pdf xlsx
        skillctl deps pdf --install --with pypdf --save
        skillctl deps anthropics/skills@xlsx
    """
    if not install:
        session.warn_of_unused("--allow-builds", "without --install")
    result = operation.deps(session.store, install=install, **flags)
    if session.shows(result):
        _render(session.out, result, install)


def _render(out: Output, result: operation.Needs, install: bool) -> None:
    for each in result.environments:
        what = f"for {each.skill}: {some(each.packages, 8)}"
        if each.built:
            out.did("Installed", "install", what)
        elif each.packages:
            out.line(("Already installed", "green"), f" {what}")
    if result.saved:
        out.did("Saved", "save", f"in skillctl.toml: the packages of {some(list(result.saved))}")
    if install and not result.failed and not any(each.packages for each in result.environments):
        out.wrapped(
            "No package is declared, as in a requirements.txt, so none was installed. "
            "One that is only guessed from an import needs --with."
        )
    if not result.failed:
        _NeedTrees(out, result).render()
    for hint in result.hints:
        out.hint(hint)


def _hints_for(needs: list[NeedStatus]) -> list[str]:
    """Give each need's hint, but one pip command for all the required packages, after the last."""
    hints = [each.hint for each in needs]
    packages = {
        at: each.need
        for at, each in enumerate(needs)
        if each.kind == "python" and each.required and not each.met and each.need.spelling
    }
    for at in packages:
        hints[at] = pip_hint(list(packages.values())) if at == max(packages) else ""
    return hints


class _NeedTrees:
    def __init__(self, out: Output, result: operation.Needs) -> None:
        self._out, self._result = out, result
        self._by_skill: dict[str, list[NeedStatus]] = {}
        for each in sorted(result.needs, key=lambda each: not each.required):
            self._by_skill.setdefault(each.skill, []).append(each)
        # Each skill's needs are drawn once, which also ends cycles.
        self._drawn = set(result.roots)
        self._hinted: set[str] = set()

    def render(self) -> None:
        for root in self._result.roots:
            if root in self._by_skill:
                self._out.line((one_line(root), "bold"))
                self._hinted.clear()
                self._branches(root, "")
        self._sum_up()
        mention_siblings(self._out, self._result.needs)

    def _sum_up(self) -> None:
        needs = self._result.needs
        if unmet := list(dict.fromkeys(e.name for e in needs if e.required and not e.met)):
            self._out.wrapped(some(unmet), label=("Missing:", "red"))
        elif doubts := list(self._result.doubts):
            self._out.wrapped(some(doubts), label=("May be missing:", "yellow"))
        else:
            self._out.line("Nothing required is missing" if needs else "No needs found")

    def _branches(self, skill: str, indent: str) -> None:
        needs = self._by_skill.get(skill, [])
        most = sum(each.required for each in needs) + _MOST_OPTIONAL
        shown = needs if self._out.verbose or len(needs) <= most + 1 else needs[:most]
        hints = _hints_for(needs)
        for at, each in enumerate(shown):
            branch, trunk = tree_branch(is_last=at == len(needs) - 1)
            self._need(each, hints[at], indent + branch, indent + trunk)
        if rest := len(needs) - len(shown):
            self._out.line((f"{indent}└── and {rest:,} more optional; -v lists them", "dim"))

    def _need(self, need: NeedStatus, hint: str, branch: str, indent: str) -> None:
        if need.required:
            state = ("ok", "green") if need.met else ("missing", "red")
        else:
            state = ("optional, ok" if need.met else "optional", "dim")
        name = f"{kind_of(need)} {one_line(need.name)}  "
        basis = "declared in" if need.declared else "inferred from"
        evidence = f"{basis} {one_line(need.evidence)}"
        fits = (
            not self._out.is_terminal
            or width_of(f"{branch}{name}{state[0]}  {evidence}") <= columns()
        )
        self._out.line((branch, "dim"), name, state, (f"  {evidence}" if fits else "", "dim"))
        if not fits:
            self._out.line((f"{indent}  {evidence}", "dim"))
        # One command often meets several needs. It is not wrapped, so that it can be copied.
        if hint and hint not in self._hinted and (need.required or self._out.verbose):
            self._hinted.add(hint)
            self._out.line((indent, "dim"), f"  {one_line(hint)}")
        if (
            need.required
            and need.met_by
            and need.met_by not in self._drawn
            and len(indent) < _DEEPEST_INDENT
        ):
            self._drawn.add(need.met_by)
            self._branches(need.met_by, indent)
