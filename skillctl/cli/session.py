"""What every command is handed: the store, the output, and the exit status to set."""

from functools import cached_property

from skillctl.base.errors import SkillError
from skillctl.cli.output import Output
from skillctl.store.layers import Layers
from skillctl.store.layout import Store

FAILED = 1
WRONG_USAGE = 2
CHECK_FAILED = 3
INTERRUPTED = 130


class Session:
    def __init__(self, as_json: bool) -> None:
        self.out = Output(as_json)
        self.status = 0
        self.folder: str | None = None
        self.per_user = False
        self.whitelist: str | None = None

    @cached_property
    def store(self) -> Store:
        return Store.locate(self.folder, self.whitelist, per_user=self.per_user)

    @cached_property
    def layers(self) -> Layers:
        return Layers(self.store)


def wrong_usage(message: str, hint: str) -> SkillError:
    return SkillError("usage", message, hint)
