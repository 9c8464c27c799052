"""What someone who comes from the TypeScript release looks for."""

import json

import pytest

from dokoro import __version__
from dokoro.app import parser
from tests.support import ROOT, cli, run, shared, surface


def test_the_switching_page_names_every_tool_that_is_left_out():
    theirs = {tool["name"] for tool in json.loads(shared("contract/tools.json").read_text())["tools"]}
    page = (ROOT / "docs/switching.md").read_text(encoding="utf-8")
    assert [name for name in theirs - surface().tools.keys() if f"`{name}`" not in page] == []


def test_there_is_a_version():
    assert cli("--version").stdout == f"dokoro {__version__}\n"


@pytest.mark.parametrize("command", parser.COMMANDS)
def test_every_command_in_the_usage_text_exists(command):
    with pytest.raises(SystemExit, match=r"^0$"):
        run("help", command)


def test_a_value_is_not_cut_at_its_second_equals_sign(project):
    assert run("init", "--path=a=b").returncode == 0
    assert [path.name for path in project.iterdir()] == ["a=b"]
