"""mcp.json: one server, or several under `mcpServers`."""

from dataclasses import dataclass, field
from typing import Any

from skillctl.formats import jsontext
from skillctl.formats.model import unreadable

MCP_JSON = "mcp.json"
_FORM = 'Write {"command": "...", "args": [...]} or {"url": "..."}, or several under "mcpServers".'


@dataclass(frozen=True)
class ServerConfig:
    name: str
    # Either a command or a URL.
    command: str = ""
    args: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)


def read_servers(content: bytes, default_name: str) -> list[ServerConfig]:
    try:
        config = jsontext.parse_object(content)[0]
    except jsontext.InvalidJson as error:
        raise unreadable(f"{MCP_JSON} is not valid JSON ({error})", _FORM) from error
    servers = config.get("mcpServers", config.get("servers"))
    if servers is None:
        servers = {str(config.get("name") or default_name): config}
    if not isinstance(servers, dict):
        raise unreadable(f"mcpServers in {MCP_JSON} is not an object", _FORM)
    return [
        _server(name, each)
        for name, each in servers.items()
        if not (isinstance(each, dict) and each.get("disabled") is True)
    ]


def _server(name: str, config: Any) -> ServerConfig:
    if not isinstance(config, dict) or not (config.get("command") or config.get("url")):
        raise unreadable(f"the server '{name}' in {MCP_JSON} has no command and no url", _FORM)

    import msgspec

    given = {key: value for key, value in config.items() if value}
    try:
        return msgspec.convert(given | {"name": name}, ServerConfig)
    except msgspec.ValidationError as error:
        raise unreadable(f"the server '{name}' in {MCP_JSON} is wrong: {error}", _FORM) from error
