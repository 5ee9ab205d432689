from skillctl.base.report import some
from skillctl.base.results import Named
from skillctl.cli.options import DryRun, Names
from skillctl.cli.output import Output
from skillctl.cli.session import Session


def disable(session: Session, names: Names, dry_run: DryRun = False) -> None:
    """Hide skills from your agents, for you alone.

    They stay installed and are still updated. The lock and skillctl.toml do not change.

    Examples:
        skillctl disable pdf 'react-*'
    """
    from skillctl.operations import disable as operation

    result = operation.disable(session.store, names, dry_run=dry_run)
    session.present(result, lambda _: _render(session.out, "disable", result.disabled))


def enable(session: Session, names: Names, dry_run: DryRun = False) -> None:
    """Let your agents see disabled skills again.

    Examples:
        skillctl enable pdf
        skillctl enable '*'
    """
    from skillctl.operations import disable as operation

    result = operation.enable(session.store, names, dry_run=dry_run)
    session.present(result, lambda _: _render(session.out, "enable", result.enabled))


def _render(out: Output, verb: str, skills: list[Named]) -> None:
    if skills:
        out.did(f"{verb.capitalize()}d", verb, some([each.name for each in skills], 20))
    else:
        out.line(f"Already {verb}d")
