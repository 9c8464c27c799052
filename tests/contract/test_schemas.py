"""What every host needs of a tool listing, and what callers of the TypeScript release rely on."""

import json
import re

import pytest

from dokoro.server.tools import protocol, sets
from dokoro.server.tools.replies import compact
from tests.support import ROOT, shared, surface

ADDED = {
    f"dokoro_{name}" for name in ("resume", "search", "read", "memory_mark", "remember", "entity_assert")
}
TYPES = {"string", "integer", "number", "boolean", "array", "object"}


def listing(name):
    tools = sets.load([name]).tools.values()
    return [protocol.listed(tool).model_dump(by_alias=True, exclude_none=True) for tool in tools]


def parts(schema):
    yield schema
    for part in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        yield from parts(part)


@pytest.fixture
def contract():
    tools = json.loads(shared("contract/tools.json").read_text())["tools"]
    return {tool["name"]: tool for tool in tools}


@pytest.mark.parametrize("tool", listing("all"), ids=lambda tool: tool["name"])
def test_a_tool_fits_every_host(tool):
    assert re.fullmatch(r"[a-z0-9_]{1,40}", tool["name"])
    assert 0 < len(tool["description"].encode()) < 2000
    schema = tool["inputSchema"]
    assert (schema["type"], "properties" in schema) == ("object", True)
    assert len(compact(schema).encode()) < 5000
    for part in parts(schema):
        assert part["type"] in TYPES
        assert not {"anyOf", "oneOf", "allOf", "$ref", "$defs"} & part.keys()
        assert part["type"] != "array" or part["items"]
        assert set(part.get("required", ())) <= part.get("properties", {}).keys()
        assert part.get("default", "") is not None


@pytest.mark.parametrize(("name", "tools", "kilobytes"), [("core", 47, 24), ("lean", 14, 8)])
def test_a_listing_leaves_the_context_to_the_work(name, tools, kilobytes):
    assert len(listing(name)) == tools
    assert len(compact({"tools": listing(name)}).encode()) <= kilobytes * 1000


def test_the_sets_hold_the_pages_tools_and_our_six(contract):
    on_page = {name for name, tool in contract.items() if tool["onProductPage"]}
    bridge = {name for name in on_page if name.startswith("bridge_")}
    assert sets.load(["core"]).tools.keys() == on_page - bridge | ADDED
    assert sets.load(["bridge"]).tools.keys() == bridge
    assert sets.load(["compat"]).tools.keys() <= contract.keys() - on_page


def test_every_call_that_the_typescript_release_took_is_still_valid(contract):
    for name in contract.keys() & surface().tools.keys():
        assert not list(narrowings(contract[name]["inputSchema"], surface().tools[name].input_schema, name))


def narrowings(theirs, ours, where):
    """Where our schema refuses what theirs allowed, or means something else by an absent argument."""
    if theirs.get("type", ours["type"]) != ours["type"] and {theirs["type"], ours["type"]} != {
        "number",
        "integer",
    }:
        yield f"{where}: type"
    if not set(ours.get("required", ())) <= set(theirs.get("required", ())):
        yield f"{where}: required"
    if "enum" in ours and not set(theirs.get("enum", ["anything"])) <= set(ours["enum"]):
        yield f"{where}: enum"
    if theirs.get("default") not in (None, ours.get("default")) and "default" in ours:
        yield f"{where}: default"
    for name, part in theirs.get("properties", {}).items():
        if name not in ours.get("properties", {}):
            yield f"{where}.{name}: missing"
        else:
            yield from narrowings(part, ours["properties"][name], f"{where}.{name}")
    if "items" in theirs:
        yield from narrowings(theirs["items"], ours["items"], f"{where}[]")


def test_the_switching_page_names_every_tool_that_is_left_out(contract):
    page = (ROOT / "docs/switching.md").read_text(encoding="utf-8")
    assert [name for name in contract.keys() - surface().tools.keys() if f"`{name}`" not in page] == []
