"""`dokoro setup`"""

import os
import shlex
import shutil
import sys
import sysconfig
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dokoro.app.hosts.catalog import HOSTS, Host
from dokoro.app.hosts.configs import UserFile
from dokoro.app.hosts.entries import RUNS_OUR_HOOK, Entries, ServerEntry
from dokoro.server.memory.errors import Invalid, NotFound, Refused
from dokoro.server.memory.store.location import Location, locate
from dokoro.server.memory.text import printable

DREAM_LINE = (
    "Begin each task with dokoro's `memory_index` tool, keep what you learn with `memory_note`,"
    " and propose a dream before a long conversation is compacted.\n"
)

DECLINED, FAILED = 1, 2


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("host", nargs="?", choices=HOSTS, help="default: each one that the project uses")
    parser.add_argument("-y", "--yes", action="store_true", help="make the change without asking")
    parser.add_argument("--dry-run", action="store_true", help="only show the change")
    parser.add_argument("--remove", action="store_true", help="take dokoro's entries out again")
    parser.add_argument(
        "--tools", metavar="A,B", help="the tool sets to serve (default: core; lean for cursor)"
    )
    parser.add_argument(
        "--dream", action="store_true", help="add the dream set, and offer a line for AGENTS.md"
    )
    parser.add_argument(
        "--command",
        dest="program",
        metavar="COMMAND",
        help="how the host starts dokoro (default: this installation, by its full path)",
    )
    parser.epilog = "Exit code: 0 done, 1 declined, 2 error."


def run(args: Namespace) -> int:
    location = locate(args.path, args.project)
    if not location.project.is_dir() or not location.may_create:
        raise Invalid(f"{location.project} is not a project. Run this in the project, or pass --project.")
    hosts = [HOSTS[args.host]] if args.host else _found_in(location.project)
    if not hosts:
        if not args.remove:
            raise NotFound(f"No host is configured in {location.project}. Name one: {', '.join(HOSTS)}.")
        print("No host is configured; nothing to change.")
    codes = []
    for host in hosts:
        try:
            codes.append(_set_up(host, location, args))
        except Refused as error:
            print(f"dokoro: {printable(str(error))}", file=sys.stderr)
            codes.append(FAILED)
    if args.remove or (args.dream and not all(codes)):
        codes.append(_offer_dream_line(location.project, args))
    return max(codes)


def _found_in(project: Path) -> list[Host]:
    return [host for host in HOSTS.values() if any((project / sign).exists() for sign in host.signs)]


def _set_up(host: Host, location: Location, args: Namespace) -> int:
    entries = Entries(host, location.project)
    if args.remove:
        _take_out(host, entries)
        question, done, idle = f"Remove dokoro from {host.name}?", "removed.", "dokoro is not set up"
    else:
        _put_in(host, entries, location, args)
        question, done, idle = f"Set up {host.name}?", f"set up. {host.next_step}", "set up already"
    if changed := [file for file in entries.files.values() if file.changed]:
        return _apply(changed, question, f"{host.name}: {done}", args)
    print(f"{host.name}: {idle}; nothing to change.")
    return 0


def _put_in(host: Host, entries: Entries, location: Location, args: Namespace) -> None:
    program, server = _program(args.program), entries.server
    # A host may not hand the variable on, so the store is named in the command.
    named = str(location.store) if args.path or os.environ.get("DOKORO_PATH") else None
    project = _option("--project", server.option("--project") or host.project)
    store = _option("--path", named or server.option("--path"))
    tools = _tools_option(args.tools or server.option("--tools") or host.tools, args)
    server.put([*program, "serve", *project, *store, *tools])
    if entries.hooks:
        entries.hooks.put([*program, "hook", host.name, *_store_option(server, location)])


def _take_out(host: Host, entries: Entries) -> None:
    entries.server.remove()
    if entries.hooks:
        entries.hooks.remove()
    for command in sorted(entries.hook_commands()):
        print(f"{host.name}: this hook does more than run dokoro, so it stays: {printable(command)}")


def _store_option(server: ServerEntry, location: Location) -> list[str]:
    """Hooks must find the store that the server's entry names, but they are not given its variables."""
    path = server.expanded(server.option("--path") or "") or server.environment().get("DOKORO_PATH")
    project = server.expanded(server.option("--project") or "")
    served = locate(path, project or str(location.project), cwd=server.folder()).store
    return _option("--path", str(served) if path or served != location.store else None)


def _option(name: str, value: str | None) -> list[str]:
    return [name, value] if value else []


def _program(given: str | None) -> list[str]:
    """By default a full path: hosts started from a desktop have neither the shell's PATH nor its venv."""
    if given is None:
        script = shutil.which("dokoro", path=sysconfig.get_path("scripts"))
        return [script] if script else [sys.executable, "-P", "-m", "dokoro"]
    with suppress(ValueError):
        words = shlex.split(given, posix=os.name != "nt")
        if words and RUNS_OUR_HOOK.search(f"{words[-1]} hook "):
            return words
    raise Invalid(f"--command is {given!r}; it must end with dokoro, as in `uv run dokoro`.")


def _tools_option(chosen: str | None, args: Namespace) -> list[str]:
    names = [name.strip().lower() for name in (chosen or "core").split(",") if name.strip()]
    if args.tools:
        from dokoro.server.tools import sets

        sets.load(names)  # refuses a name that the server would refuse
    if args.dream and not {"dream", "all"} & set(names):
        names.append("dream")
    return ["--tools", ",".join(names)] if chosen or args.dream else []


def _offer_dream_line(project: Path, args: Namespace) -> int:
    guide = UserFile(project, "AGENTS.md")
    if not args.remove and DREAM_LINE.strip() not in guide.text:
        guide.text += f"\n{DREAM_LINE}" if guide.text else DREAM_LINE
    elif args.remove and DREAM_LINE in guide.text and not _dreams_anywhere(project):
        ending = f"\n{DREAM_LINE}"
        guide.text = guide.text.removesuffix(ending).replace(DREAM_LINE, "")
    return _apply([guide], "Change AGENTS.md?", "AGENTS.md: changed.", args) if guide.changed else 0


def _dreams_anywhere(project: Path) -> bool:
    sets = (Entries(host, project).server.option("--tools") or "" for host in HOSTS.values())
    return bool({"dream", "all"} & set(",".join(sets).split(",")))


def _apply(files: Sequence[UserFile], question: str, done: str, args: Namespace) -> int:
    for file in files:
        print(printable(file.diff()), end="\n\n")
    if args.dry_run:
        print("Dry run: nothing was written.")
        return 0
    if not args.yes and not _agrees(question):
        print("Nothing was written. Pass --yes to make the change without being asked.")
        return DECLINED
    for file in files:
        file.require_unchanged()
    for file in files:
        file.save()
    print(done)
    return 0


def _agrees(question: str) -> bool:
    try:
        return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        print()
        return False
