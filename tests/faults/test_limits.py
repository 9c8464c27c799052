"""Each stated limit, at it and just past it, in a server whose memory is capped."""

import base64
import json
import resource

import pytest

MB = 1024 * 1024
CAP = 1024 * MB


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))


@pytest.fixture
def server(fork, agent):
    agent().workspace_claim(task="Try the limits")
    return fork(1, prepare=cap_memory)[0]


def test_a_text_field_holds_one_megabyte(server):
    full = "é" * (MB // 2)
    for name, field in (
        ("block_write", "content"),
        ("question_add", "question"),
        ("handoff_write", "summary"),
    ):
        getattr(server, name)(block_key="k", **{field: full})
        refusal = server.refused(name, block_key="k", **{field: full + "a"})
        assert refusal.startswith(f"{field} is 1,048,577 bytes; the limit for a text field is 1 MB")
    assert server.block_read(block_key="k", offset=len(full) - 3).text.endswith("\n\nééé")
    assert "1 MB" in server.refused("plan_create", title="t", items=json.dumps([full + "a"]))


def test_a_plan_holds_a_thousand_items(server):
    items = [f"{number} {'word ' * 240}" for number in range(1001)]
    assert "the limit is 1,000 items" in server.refused("plan_create", title="t", items=items)
    # As text, the whole list is longer than one field may be.
    server.plan_create(title="t", items=json.dumps(items[:1000]))
    assert server.plan_check(itemIndex=1000).field("Progress") == "0% (1/1000)"
    assert "unfinished" in server.plan_validate().text


def test_json_nests_64_levels(server):
    def nested(levels):
        return {"a": nested(levels - 1)} if levels else 1

    server.feedback_record(tool_name="t", outcome="success", metadata=nested(64))
    for too_deep in (nested(65), json.dumps(nested(65)), "[" * 5000 + "]" * 5000):
        refusal = server.refused("feedback_record", tool_name="t", outcome="success", metadata=too_deep)
        assert "64 levels of JSON" in refusal


def test_an_asset_holds_fifty_megabytes(server, project):
    image = b"\x89PNG\r\n\x1a\n".ljust(50 * MB, b"\0")
    saved = server.save_image(source=f"data:image/png;base64,{base64.b64encode(image).decode()}")
    assert (project / "dokoro" / saved.field("Relative path")).stat().st_size == 50 * MB
    for size in (50 * MB + 1, 4 * CAP):
        with (project / "big.bin").open("wb") as file:
            file.truncate(size)
        assert "50 MB" in server.refused("save_file", source="big.bin")
