"""`dokoro backup`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from dokoro.app import stores
from dokoro.server.memory.backups import saving
from dokoro.server.memory.text import plural


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", type=Path, help="the .tar.gz to write, or its folder (default: .dokoro/backup/)"
    )
    parser.epilog = "Agents may keep writing. An existing file is never overwritten."


def run(args: Namespace) -> int:
    with stores.existing(args) as store:
        backup = saving.save(store, args.file)
    print(f"Saved the database and {plural(backup.files, 'file')}.\nBackup: {backup.path}")
    return 0
