import os

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.cli.options import ALLOW_BUILDS, ENV, MEMORY, MOUNT, NAME, NETWORK, TIMEOUT, WITH
from skillctl.cli.parameters import argument, flag, takes
from skillctl.cli.session import Session
from skillctl.runtime.library.library import Library
from skillctl.runtime.scripts import runner
from skillctl.runtime.scripts.request import Grants, Request, RunLimits
from skillctl.store.layers import Layers
from skillctl.store.lookup import holder_at


@takes(
    NAME,
    argument("script", "SCRIPT", "A Python, shell or Node script."),
    argument("arguments", "[-- ARGS...]", "Passed to the script."),
    flag("--here", "Let it read and write the current folder, and start there."),
    WITH,
    ALLOW_BUILDS,
    MOUNT,
    ENV,
    NETWORK,
    TIMEOUT.replace(default=runner.DEFAULT_TIMEOUT),
    MEMORY,
    flag("--no-sandbox", "Run it with all your files and network in reach."),
)
def run(
    session: Session,
    name: str,
    script: str,
    arguments: list[str],
    here: bool,
    packages: list[str],
    timeout: float,
    memory_mb: int,
    allow_builds: bool,
    mounts: list[str],
    env: list[str],
    network: bool,
    no_sandbox: bool,
) -> None:
    """Run a skill's script in a sandbox.

    The script can read its own skill, and write to a private folder that is kept between runs. It
    cannot reach your files, your variables or the network unless an option lets it. Its output and
    exit status pass through, and the files that it wrote are named on stderr.

    Examples:
        skillctl run tidy-csv scripts/tidy.py < messy.csv
        skillctl run pdf scripts/check_fillable_fields.py --here -- form.pdf
        skillctl run charts plot.py --with matplotlib
    """
    if not packages:
        session.warn_of_unused("--allow-builds", "without --with")
    grants = Grants(mounts, env, network, not no_sandbox, here, lasting=True)
    limits = RunLimits(timeout, memory_mb)
    store, name = holder_at(session.store, name)
    request = Request(name, script, arguments, grants, limits, packages, allow_builds)
    result = runner.run(Library(Layers(store)), request)
    session.status = result.returncode
    if result.files:
        session.out.note(f"Wrote {report.some(result.files)} in {result.work_dir}")
    if result.timed_out:
        message = f"{script} timed out after {timeout:g} s, and was ended"
        session.out.error(SkillError("timeout", message, "Allow more with --timeout."))
    elif result.exceeded:
        message = f"{script} used over {memory_mb:,} MB of memory, and was ended"
        session.out.error(SkillError("limit", message, "Allow more with --memory."))
    elif result.hint:
        session.out.hint(result.hint)
    elif result.returncode and not here and (unseen := _files_here(arguments)):
        session.out.hint(f"It did not start in this folder, which has {unseen}; --here does that.")


def _files_here(arguments: list[str]) -> str:
    paths = (each.partition("=")[2] if each.startswith("-") else each for each in arguments)
    return report.some([each for each in paths if not os.path.isabs(each) and os.path.exists(each)])
