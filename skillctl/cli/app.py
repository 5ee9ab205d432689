"""The Typer application, built lazily, and its help."""

import inspect
import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from skillctl.base import report
from skillctl.base.hints import acting_on, plain_command, quoted
from skillctl.base.names import did_you_mean
from skillctl.base.version import __version__
from skillctl.cli.command_table import (
    ALIASES,
    COMMANDS,
    EVERYDAY,
    FALL_BACK,
    GROUPS,
    GUESSES,
    KEEP_TO_THE_PROJECT,
    NEED_A_STORE,
    READ_A_STORE,
    SHARED_MODULES,
    STREAMING,
)
from skillctl.cli.options import SELECTORS
from skillctl.cli.parameters import flag, option, repeated
from skillctl.cli.session import Session, wrong_usage

# A shell sets this to ask for completions, or for the script that asks.
COMPLETION_VARIABLE = "_SKILLCTL_COMPLETE"
_ABOUT = (
    "A package manager for AI-agent skills that never loses your work. Skills live in .skills, "
    "the store, and its lock file records the version of each."
)
_EXAMPLES = "skillctl install anthropics/skills@pdf"
_SHARED_FLAGS = ("--dir", "--global", "-g", "--whitelist", "--json", "--verbose", "-v")
_VERSION_FLAGS = ("--version", "-V")
_SETTINGS = {"help_option_names": ["-h", "--help"]}
_SHARED = (
    option("--dir DIR", "Keep skills in DIR instead of .skills.", name="folder"),
    flag("--global -g", "Use ~/.skills.", name="per_user"),
    repeated("--whitelist A,B", "See only these skills, and hide the rest."),
    flag("--json", "Print one JSON object."),
    flag("--verbose -v", "Log each step, and shorten no list."),
)


def before_dashes(arguments: Sequence[str]) -> Sequence[str]:
    """The arguments before `--`, which are the only ones that can be options."""
    return arguments[: arguments.index("--")] if "--" in arguments else arguments


class _Command(TyperCommand):
    """A command whose help shows each argument as its metavar spells it, on any Typer."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            if "--all" in before_dashes(args):
                self._explain_all()
            # The parser keeps only the last value of an option that takes one.
            _, _, given = self.make_parser(ctx).parse_args(list(args))
            for each, times in Counter(given).items():
                takes_one = isinstance(each, TyperOption) and not (each.multiple or each.is_flag)
                if takes_one and times > 1:
                    message = f"{each.opts[0]} is given twice; the last one counts"
                    report.warn("unused-flag", message)
        return super().parse_args(ctx, args)

    def _explain_all(self) -> None:
        """Other tools have --all where these commands take a glob."""
        takes_globs = any(SELECTORS in str(getattr(each, "help", "")) for each in self.params)
        if takes_globs and not any("--all" in each.opts for each in self.params):
            hint = f"For every skill, write {quoted('*')} in its place, with the quotes."
            raise wrong_usage(f"{self.name} has no option --all", hint)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [each for each in self.params if each.param_type_name == "argument"]
        return ["[OPTIONS]", *(str(each.metavar) for each in arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            record = parameter.get_help_record(ctx)
            title = "Options" if parameter.param_type_name == "option" else "Arguments"
            if parameter.name == "help" or parameter.opts[0] in _SHARED_FLAGS:
                title = "Options of every command"
            if record:
                spelled = str(parameter.metavar) if title == "Arguments" else record[0]
                sections.setdefault(title, []).append((spelled, _explained(parameter)))
        for title, records in sorted(sections.items()):
            with formatter.section(title):
                formatter.write_dl(records)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        _write_examples(formatter, self.epilog or "")


def _explained(parameter: Any) -> str:
    """Give a parameter's help with its default, but without Typer's notes such as `[x>=1]`."""
    default = parameter.default
    if isinstance(default, float):
        default = f"{default:g}"
    return f"{parameter.help} Default: {default}." if default else str(parameter.help)


def _write_examples(formatter: Any, examples: str) -> None:
    if examples:
        with formatter.section("Examples"):
            formatter.write("".join(f"  {line}\n" for line in examples.splitlines()))


def load_command(name: str) -> Any:
    """Make a command from its function, with its own parameters and the shared ones."""
    home = next((module for module, names in SHARED_MODULES.items() if name in names), name)
    module = import_module(f"skillctl.cli.commands.{home}")
    # Two commands are words of Python's, and their functions end in an underscore.
    function: Callable[..., None] = getattr(module, name, None) or getattr(module, f"{name}_")

    def callback(context: typer.Context, **values: Any) -> None:
        session: Session = context.obj
        for each in context.command.params:
            if values[str(each.name)] != each.default:
                session.flags_given.update(each.opts)
        session.folder = values.pop("folder")
        session.per_user = values.pop("per_user")
        whitelist = values.pop("whitelist")
        session.whitelist = ",".join(whitelist) if whitelist else None
        session.out.as_json = values.pop("json", False)
        session.out.verbose |= values.pop("verbose")
        session.out.dry_run = values.get("dry_run", False)
        # A closed pipe means that its reader has seen enough, as `head` does.
        with suppress(BrokenPipeError), acting_on(session.store_flags):
            if name in FALL_BACK and not any(map(values.get, KEEP_TO_THE_PROJECT)):
                session.fall_back()
            if name in NEED_A_STORE | READ_A_STORE:
                session.check_folder(is_needed=name in NEED_A_STORE)
            function(session, **values)
        session.conclude()

    context = inspect.signature(callback).parameters["context"]
    shared = [each for each in _SHARED if each.name != "json" or name not in STREAMING]
    parameters = [context, *getattr(function, "parameters", ()), *shared]
    callback.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    about, _, examples = (inspect.getdoc(function) or "").partition("\n\nExamples:\n")
    if aliases := [alias for alias, meant in ALIASES.items() if meant == name]:
        about += f"\n\nAlso called: {', '.join(aliases)}."
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    epilog = inspect.cleandoc(f"\n{examples}")
    app.command(name, cls=_Command, help=about, epilog=epilog, context_settings=_SETTINGS)(callback)
    return typer.main.get_command(app)


class _App(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        name = ALIASES.get(cmd_name, cmd_name)
        if name in COMMANDS:
            return load_command(name)
        if ctx.resilient_parsing:
            return None
        hint = did_you_mean(cmd_name, [*COMMANDS, *ALIASES], f"See {plain_command('--help')}.")
        if cmd_name in GUESSES:
            hint = f"Did you mean '{GUESSES[cmd_name]}'?"
        raise wrong_usage(f"there is no command '{cmd_name}'", hint)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            args = _command_first(args)
            if args[0] in _VERSION_FLAGS:
                print(f"skillctl {__version__}")
                raise typer.Exit
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Everyday commands"):
            formatter.write_dl([(name, summary(name)) for name in EVERYDAY])
        others = {
            title: ", ".join(name for name in names if name not in EVERYDAY)
            for title, names in GROUPS.items()
        }
        with formatter.section("More commands (`skillctl COMMAND --help` explains each)"):
            formatter.write_dl(list(others.items()))

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        _write_examples(formatter, _EXAMPLES)


def summary(name: str) -> str:
    return str(load_command(name).help).partition("\n")[0]


def _command_first(args: list[str]) -> list[str]:
    """Move the shared options behind the command, and turn `help X` into `X --help`."""
    if not args or args[0] == "help":
        return [*args[1:2], "--help"]
    at = 0
    while at < len(args) and args[at].startswith("-"):
        at += 2 if args[at] in ("--dir", "--whitelist") else 1
    if at < len(args):
        return [args[at], *args[:at], *args[at + 1 :]]
    if (flag := args[0].partition("=")[0]) in _SHARED_FLAGS:
        raise wrong_usage(f"{flag} needs a command", f"{plain_command('--help')} lists them.")
    return args


def _own_options(
    version: Annotated[
        bool, typer.Option(*_VERSION_FLAGS, help="Show the version and exit.")
    ] = False,
) -> None:
    """Declare the options that stand without a command."""


def build_app() -> Any:
    if os.environ.get(COMPLETION_VARIABLE):
        # Typer learns the shells when it builds an application with its completion options.
        # Ours has a command in their place, so one is built for that alone.
        typer.main.get_command(typer.Typer(callback=_own_options))
    app = typer.Typer(
        name="skillctl",
        cls=_App,
        callback=_own_options,
        help=_ABOUT,
        add_completion=False,
        rich_markup_mode=None,
        context_settings=_SETTINGS,
    )
    return typer.main.get_command(app)
