"""Our entries in a host's configuration: the server and the hooks."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from dokoro.app.hosts import jsonc
from dokoro.app.hosts.catalog import CODEX, CURSOR, OPENCODE, Host
from dokoro.app.hosts.configs import Config

RUNS_OUR_HOOK = re.compile(r"""(?:^|[\s/\\"'])dokoro(?:\.exe|[@=]\S+)?["']?\s+hook\s""")

_OR_NOTHING = " || echo '{}'"
_QUOTED = r"""'[^']*+'|"[^"]*+"|\\."""
# A single shell command, after any variables that the user has set for it.
_SINGLE = re.compile(rf"""((?:\w+=(?:{_QUOTED}|[^\s'"|&;])*+\s+)*+)(?:{_QUOTED}|[^'"|&;<>\n])*+""")
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_CODEX_END_TIMEOUT = 3  # the most that it accepts


class ServerEntry:
    def __init__(self, host: Host, config: Config, project: Path) -> None:
        self._host, self._config, self._project = host, config, project
        self._keys = [host.servers_key, "dokoro"]
        # opencode 2 keeps its servers one level down. In version 1, "servers" could be a server's name.
        servers = config.get([host.servers_key])
        if host is OPENCODE and "servers" in servers and "type" not in config.get(["mcp", "servers"]):
            self._keys.insert(1, "servers")

    def fields(self) -> dict[str, Any]:
        return dict(self._config.get(self._keys))

    def command(self) -> list[str]:
        """Empty if there is no entry, or one that starts nothing, such as a URL."""
        parts = (self.fields().get(key, []) for key in ("command", "args"))
        return [str(word) for part in parts for word in (part if isinstance(part, list) else [part])]

    def option(self, name: str) -> str | None:
        for word, following in pairwise([*self.command(), ""]):
            if word.partition("=")[0] == name:
                return word.partition("=")[2] or following
        return None

    def environment(self) -> dict[str, str]:
        given = self.fields().get("env", self.fields().get("environment"))
        return {name: self.expanded(text) for name, text in given.items()} if isinstance(given, dict) else {}

    def folder(self) -> Path:
        return self._project / self.expanded(self.fields().get("cwd", "."))

    def expanded(self, text: object) -> str:
        """With its variables filled in, as the host would."""
        known = dict(os.environ) | {"workspaceFolder": str(self._project)}
        return _VARIABLE.sub(lambda found: known.get(found[1], found[2] or ""), str(text))

    def put(self, command: list[str]) -> None:
        """Set the command. Whatever else the user gave the entry stays, and so does one with a URL."""
        whole = self._host is OPENCODE
        start = {"command": command} if whole else {"command": command[0], "args": command[1:]}
        if not self.fields():
            self._config.put(self._keys, start | dict(self._host.entry))
        elif self.command():
            for key, value in start.items():
                self._config.put([*self._keys, key], value)

    def remove(self) -> None:
        if self.fields():
            self._config.remove(self._keys)


class _Hook(NamedTuple):
    keys: jsonc.Keys
    command: str
    #: What goes when it is removed: its group too, if that holds no other hook.
    extent: jsonc.Keys

    @property
    def variables(self) -> str | None:
        """What stands before its command. None if it also runs something else, and so is the user's."""
        single = _SINGLE.fullmatch(self.command.removesuffix(_OR_NOTHING))
        return single[1] if single else None


class HookEntries:
    def __init__(self, host: Host, config: Config) -> None:
        self._host, self._config = host, config

    def commands(self) -> set[str]:
        return {hook.command for hook in self._all()}

    def missing(self) -> list[str]:
        """The events that run none of our hooks."""
        return [event for event in self._host.events if not any(self._of(event))]

    def put(self, command: list[str]) -> None:
        config = self._config
        if self._host is CURSOR and "version" not in config.get([]):
            config.put(["version"], 1)
        line = subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)
        if self._host.fails_closed and os.name != "nt":
            line += _OR_NOTHING
        for hook in self._all():
            if hook.variables is not None:
                config.put([*hook.keys, "command"], hook.variables + line)
        for event in self.missing():
            config.put(["hooks", event, len(config.get(["hooks", event], list))], self._new(event, line))

    def remove(self) -> None:
        while hook := next((one for one in self._all() if one.variables is not None), None):
            self._config.remove(hook.extent)

    def _new(self, event: str, line: str) -> dict[str, Any]:
        host, matcher = self._host, self._host.events[event]
        timeout = _CODEX_END_TIMEOUT if (host, event) == (CODEX, "SessionEnd") else host.timeout
        hook = {"type": "command", "command": line, "timeout": timeout}
        return ({"matcher": matcher} if matcher else {}) | ({"hooks": [hook]} if host.grouped else hook)

    def _all(self) -> list[_Hook]:
        events = (event for event, items in self._config.get(["hooks"]).items() if isinstance(items, list))
        return [hook for event in events for hook in self._of(event)]

    def _of(self, event: str) -> Iterator[_Hook]:
        for place, item in enumerate(self._config.get(["hooks", event], list)):
            group = item.get("hooks") if self._host.grouped and isinstance(item, dict) else [item]
            for index, hook in enumerate(group if isinstance(group, list) else []):
                if isinstance(hook, dict) and RUNS_OUR_HOOK.search(command := str(hook.get("command"))):
                    outer: jsonc.Keys = ("hooks", event, place)
                    keys = (*outer, "hooks", index) if self._host.grouped else outer
                    yield _Hook(keys, command, keys if group != [hook] else outer)


class Entries:
    """Each change is made in memory, in `files`."""

    def __init__(self, host: Host, project: Path) -> None:
        present = (name for name in host.server_files if (project / name).exists())
        server_file = next(present, host.server_files[0])
        self.files = {name: Config(project, name) for name in (server_file, host.hooks_file) if name}
        self.server = ServerEntry(host, self.files[server_file], project)
        self.hooks = HookEntries(host, self.files[host.hooks_file]) if host.hooks_file else None

    def hook_commands(self) -> set[str]:
        return self.hooks.commands() if self.hooks else set()
