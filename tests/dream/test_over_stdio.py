"""Whole dreams, through a real server process."""

import pytest

from dokoro.server.memory.text import size
from tests.dream import hosts
from tests.dream.model import OLD_PAGE, QUOTE, Dream, memory, put_file, put_page, text_of, verdict
from tests.support import fingerprint

TOOLS = {
    *(f"memory_{name}" for name in ("index", "search", "read", "note", "status")),
    *(f"dream_{name}" for name in ("sessions", "begin", "step", "commit", "review", "rollback")),
}


@pytest.mark.parametrize("host", hosts.FORMATS)
def test_a_dream_survives_a_false_quote_and_a_kill_then_is_staged_approved_and_undone(host, spawn, store):
    transcript = host(store.location.project)
    for name in ("dev-server", "old-port", "old-proxy", "logging", "releases"):
        put_page(store, name, OLD_PAGE)
    before, untouched = memory(store), fingerprint(transcript.parent)
    first, second = spawn("--tools", "dream"), spawn("--tools", "dream")
    verdicts = [
        verdict("dev-server", "correct"),
        verdict("old-port", "delete"),
        verdict("old-proxy", "delete"),
    ]

    dream = Dream(first, verdicts=verdicts).until("verify")
    assert "listening on :5173" in dream.seen["extract-1"]
    reasons = dream.wrong(verdicts=[verdict("dev-server", "correct", "the port has moved to 8080")])
    assert "dev-server: the quote is not in message 5" in reasons

    dream.until("write")
    assert "is dreaming" in second.refused("dream_begin", resume=dream.id)
    first.kill()
    assert second.dream_begin(resume=dream.id).text == dream.reply.text
    dream.client = second

    staged = dream.commit()
    assert "safety net" in staged
    assert QUOTE in staged
    assert memory(store) == before
    assert f"-{OLD_PAGE}" in second.dream_review(action="show").text

    second.dream_review(action="approve")
    assert "5173" in second.memory_read(name="dev-server").text
    assert "pages/old-port.md" not in memory(store)
    assert "[[dev-server]]" in second.memory_index().text
    assert QUOTE in text_of(store, "log.md")

    second.dream_rollback()
    assert memory(store) == before
    assert fingerprint(transcript.parent) == untouched


def test_prompts_resources_and_instructions_carry_the_memory(spawn, agent, store):
    hosts.claude_code(store.location.project)
    Dream(agent()).commit()
    put_file(store, "MEMORY.md", text_of(store, "MEMORY.md") + "A long line of the user's own.\n" * 400)
    server, everything = spawn("--tools", "dream"), spawn("--tools", "all")

    def prompt(name, **arguments):
        result = server.request("prompts/get", {"name": name, "arguments": arguments})["result"]
        return result["messages"][0]["content"]["text"]

    def resource(uri):
        reply = server.request("resources/read", {"uri": uri})
        return reply["error"]["message"] if "error" in reply else reply["result"]["contents"][0]["text"]

    assert {tool["name"] for tool in server.request("tools/list")["result"]["tools"]} == TOOLS
    assert "[[dev-server]]" in everything.greet()["instructions"]
    assert size(everything.greet()["instructions"]) <= 2048
    assert 'dream_begin(session="abc", dry_run=true)' in prompt("dream", session="abc", dry_run="true")
    assert "dream_begin()" in prompt("dream", dry_run="false")
    assert "[[dev-server]]" in prompt("resume")
    assert "Next: the proxy." in prompt("resume")
    assert size(prompt("resume")) < 9000
    assert resource("memory://index") == text_of(store, "MEMORY.md").strip()
    assert resource("memory://page/dev-server") == text_of(store, "pages/dev-server.md")
    assert "Next: the proxy." in resource("memory://thread/thread-claude-code-abc")
    assert "not a thread page" in resource("memory://thread/dev-server")
    assert "no page" in resource("memory://page/..%2Fdream")
