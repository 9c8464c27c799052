"""`dokoro completion`"""

from argparse import ArgumentParser, Namespace

from dokoro.app.parser import build


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "tcsh"], help="the shell to complete in")
    parser.epilog = 'For example, in ~/.bashrc: eval "$(dokoro completion bash)"'


def run(args: Namespace) -> int:
    import shtab

    print(shtab.complete(build(), args.shell))
    return 0
