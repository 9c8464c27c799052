"""What `dokoro doctor` checks of the hosts: that their commands start, and what went wrong in hooks."""

import json
import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from dokoro import __version__
from dokoro.app.hosts.catalog import HOSTS
from dokoro.app.hosts.entries import Entries, ServerEntry
from dokoro.server.memory.doctor.findings import Finding
from dokoro.server.memory.errors import Refused, Unavailable
from dokoro.server.memory.hooks import faults
from dokoro.server.memory.store.store import Store
from dokoro.server.memory.text import one_line, plural
from dokoro.server.memory.times import DAY

_START_SECONDS = 30
_CLIENT = {"name": "dokoro-doctor", "version": __version__}
_HANDSHAKE = (
    {
        "id": 1,
        "method": "initialize",
        "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": _CLIENT},
    },
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/list"},
)


def configured(store: Store) -> Iterator[Finding]:
    project, found = store.location.project, []
    for host in HOSTS.values():
        try:
            entries = Entries(host, project)
            has_entries = entries.server.fields() or entries.hook_commands()
        except Refused as error:
            found.append(Finding("warning", f"{host.name}: {error}"))
            continue
        try:
            if has_entries:
                found.append(Finding("ok", f"{host.name}: {_server(entries.server)}, {_hooks(entries)}."))
        except Refused as error:
            found.append(Finding("problem", f"{host.name}: {error} Run `dokoro setup {host.name}`."))
    yield from found or [Finding("ok", "None is set up in this project. `dokoro setup HOST` does it.")]


def hook_faults(store: Store) -> Iterator[Finding]:
    if lines := faults.since(store.root, time.time() - DAY):
        where = store.root / faults.LOG
        yield Finding(
            "warning", f"{plural(len(lines), 'fault')} in the last day, in {where}. Last: {lines[-1]}"
        )
    else:
        yield Finding("ok", "No fault in the last day.")


def _server(entry: ServerEntry) -> str:
    if not (words := [entry.expanded(word) for word in entry.command()]):
        return "no server command to start"
    count = _count_tools(words, entry.folder(), dict(os.environ) | entry.environment())
    return f"the handshake works, {plural(count, 'tool')}"


def _count_tools(command: list[str], folder: Path, environment: dict[str, str]) -> int:
    """Start the server as a host would. Our own answers whatever it was sent before its stdin ended."""
    shown = f"`{shlex.join(command)}`"
    requests = "".join(f"{json.dumps({'jsonrpc': '2.0'} | message)}\n" for message in _HANDSHAKE).encode()
    try:
        done = subprocess.run(
            command, input=requests, capture_output=True, cwd=folder, env=environment, timeout=_START_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise Unavailable(f"{shown} did not finish the handshake within {_START_SECONDS} s.") from None
    except (OSError, ValueError) as error:
        raise Unavailable(f"{shown} does not start: {error}.") from None
    with suppress(ValueError, TypeError, LookupError, AttributeError):
        results: dict[Any, Any] = {
            reply.get("id"): reply.get("result") for reply in map(json.loads, done.stdout.splitlines())
        }
        if results[1]["serverInfo"]:
            return len(results[2]["tools"])
    said = (done.stderr or done.stdout).decode(errors="replace").strip().splitlines()[-1:]
    raise Unavailable(
        f"{shown} fails the handshake (exit {done.returncode}). {one_line(''.join(said))}".strip()
    )


def _hooks(entries: Entries) -> str:
    commands = entries.hook_commands()
    for command in commands:
        with suppress(ValueError):
            program = shlex.split(command, posix=os.name != "nt")[0].strip('"')
            # A word with a variable in it is the shell's to read.
            if not re.search(r"[$=~]", program) and not shutil.which(program):
                raise Unavailable(f"its hooks run {program}, which is not there.")
    if commands and entries.hooks and (missing := entries.hooks.missing()):
        return f"no hook for {', '.join(missing)}"
    return "hooks are in place" if commands else "no hooks"
