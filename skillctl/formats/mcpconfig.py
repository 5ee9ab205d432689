"""mcp.json: one server, or several under `mcpServers`."""

from typing import Any, NamedTuple

from skillctl.formats import jsontext
from skillctl.formats.model import unreadable

MCP_JSON = "mcp.json"
_KINDS: dict[type, str] = {str: "text", list: "a list of text", dict: "an object of text"}
_FORM = 'Write {"command": "...", "args": [...]} or {"url": "..."}, or several under "mcpServers".'


class ServerConfig(NamedTuple):
    name: str
    # Either a command or a URL.
    command: str
    args: list[str]
    env: dict[str, str]
    cwd: str
    url: str
    headers: dict[str, str]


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

    def field(key: str, kind: type) -> Any:
        value = config.get(key) or kind()
        items = value.values() if isinstance(value, dict) else value
        if not isinstance(value, kind) or not all(isinstance(item, str) for item in items):
            message = f"{key} of the server '{name}' in {MCP_JSON} is not {_KINDS[kind]}"
            raise unreadable(message, _FORM)
        return value

    return ServerConfig(
        name,
        field("command", str),
        field("args", list),
        field("env", dict),
        field("cwd", str),
        field("url", str),
        field("headers", dict),
    )
