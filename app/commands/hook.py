from argparse import ArgumentParser, Namespace


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> int:
    raise NotImplementedError


def run_unparsed(arguments: list[str]) -> int:
    raise NotImplementedError
