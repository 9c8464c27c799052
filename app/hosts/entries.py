"""Our entries in a host's configuration: the server and the hooks."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dokoro.app.hosts import jsonc
from dokoro.app.hosts.catalog import CODEX, CURSOR, OPENCODE, Host
from dokoro.app.hosts.configs import Config

OUR_HOOK = re.compile(r"""(?:^|[\s/\\"'])dokoro(?:\.exe|[@=]\S+)?["']?\s+hook\s""")
_CODEX_END_TIMEOUT = 3  # the most that it accepts


class Entries:
    """Each change is made in memory, in `files`."""

    def __init__(self, host: Host, project: Path) -> None:
        self.host = host
        present = (name for name in host.server_files if (project / name).exists())
        server_file = next(present, host.server_files[0])
        self.files = {name: Config(project, name) for name in (server_file, host.hooks_file) if name}
        self._servers = self.files[server_file]
        self._hooks = self.files.get(host.hooks_file or "")
        self._keys = [host.servers_key, "dokoro"]
        # opencode 2 keeps its servers one level down. In version 1, "servers" could be a server's name.
        servers = self._servers.get([host.servers_key])
        if host is OPENCODE and "servers" in servers and "type" not in self._servers.get(["mcp", "servers"]):
            self._keys.insert(1, "servers")

    def server(self) -> dict[str, Any]:
        return dict(self._servers.get(self._keys))

    def server_command(self) -> list[str]:
        """Empty if there is no entry, or one that starts nothing, such as a URL."""
        entry = self.server()
        parts = (entry.get(key, []) for key in ("command", "args"))
        return [str(word) for part in parts for word in (part if isinstance(part, list) else [part])]

    def tool_sets(self) -> str | None:
        found = re.search(r"--tools[ =](\S+)", " ".join(self.server_command()))
        return found[1] if found else None

    def hook_commands(self) -> set[str]:
        return {hook["command"] for event in self._events() for _, hook in self._our_hooks(event)}

    def put_server(self, command: list[str]) -> None:
        """Set the command. Whatever else the user gave the entry stays, and so does one with a URL."""
        start = (
            {"command": command} if self.host is OPENCODE else {"command": command[0], "args": command[1:]}
        )
        if not self.server():
            self._servers.put(self._keys, start | dict(self.host.entry))
        elif self.server_command():
            for key, value in start.items():
                self._servers.put([*self._keys, key], value)

    def put_hooks(self, command: list[str]) -> None:
        if not (config := self._hooks):
            return
        if self.host is CURSOR and "version" not in config.get([]):
            config.put(["version"], 1)
        line = subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)
        if self.host.fails_closed and os.name != "nt":
            line += " || echo '{}'"
        for event, matcher in self.host.events.items():
            if ours := list(self._our_hooks(event)):
                for keys, _ in ours:
                    config.put([*keys, "command"], line)
            else:
                place = len(config.get(["hooks", event], list))
                config.put(["hooks", event, place], self._new_hook(event, matcher, line))

    def remove(self) -> None:
        if self.server():
            self._servers.remove(self._keys)
        for event in self._events():
            for keys, _ in reversed(list(self._our_hooks(event))):
                assert self._hooks
                alone = (
                    self.host.grouped and len(self._hooks.get(["hooks", event], list)[keys[2]]["hooks"]) == 1
                )
                self._hooks.remove(keys[:3] if alone else keys)

    def _new_hook(self, event: str, matcher: str | None, line: str) -> dict[str, Any]:
        timeout = _CODEX_END_TIMEOUT if (self.host, event) == (CODEX, "SessionEnd") else self.host.timeout
        hook = {"type": "command", "command": line, "timeout": timeout}
        return ({"matcher": matcher} if matcher else {}) | ({"hooks": [hook]} if self.host.grouped else hook)

    def _events(self) -> list[str]:
        events = self._hooks.get(["hooks"]) if self._hooks else {}
        return [event for event, hooks in events.items() if isinstance(hooks, list)]

    def _our_hooks(self, event: str) -> Iterator[tuple[jsonc.Keys, dict[str, Any]]]:
        assert self._hooks
        for place, item in enumerate(self._hooks.get(["hooks", event], list)):
            found: list[tuple[jsonc.Keys, Any]] = [((), item)]
            if self.host.grouped:
                group = item.get("hooks") if isinstance(item, dict) else None
                found = [
                    (("hooks", i), hook) for i, hook in enumerate(group if isinstance(group, list) else [])
                ]
            for keys, hook in found:
                if isinstance(hook, dict) and OUR_HOOK.search(str(hook.get("command"))):
                    yield ("hooks", event, place, *keys), hook
