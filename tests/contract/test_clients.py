"""The product page's session loop, through two clients that share no code with the server."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support import DOKORO, TOOLS, outside_program, surface

#: Each call, and a text that its reply must hold. The last two are the next session's start.
LOOP = [
    ("dokoro_workspace_status", {}, "available"),
    ("dokoro_session_recall", {}, "(no past sessions)"),
    ("dokoro_entity_graph", {}, "entities"),
    ("dokoro_plan_status", {}, "Login"),
    ("dokoro_workspace_claim", {"task": "Fix the login race"}, "Fix the login race"),
    ("dokoro_session_log", {"entry": "AuthApi depends on Redis"}, "ogged"),
    ("dokoro_question_add", {"question": "Keep the old cookie?"}, "ID: q-"),
    (
        "dokoro_feedback_record",
        {"tool_name": "run_tests", "outcome": "success", "agent_id": "heron"},
        "recorded success",
    ),
    ("dokoro_feedback_route", {"agent_id": "heron"}, "run_tests n=1 success=1"),
    ("dokoro_workspace_dump", {"reason": "done", "keepActive": False}, "daily/"),
    ("dokoro_session_recall", {"query": "login race"}, "AuthApi depends on Redis"),
    ("dokoro_entity_graph", {"query": "AuthApi"}, "**AuthApi** [component]"),
]


@pytest.fixture(autouse=True)
def plan(agent):
    agent("heron").plan_create(title="Login", items=["Find the race"])


def output(command, **options):
    environment = os.environ | {"MCP_INSPECTOR_SECRET_STORE": "memory"}
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", env=environment, timeout=120, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def inspect(*options):
    passed = [
        part
        for name in ("PYTHONPATH", "DOKORO_EMBEDDER")
        if name in os.environ
        for part in ("-e", f"{name}={os.environ[name]}")
    ]
    server = [*DOKORO, "serve", "--tools", "all"]
    return output(
        [*outside_program("mcp-inspector"), "--cli", *server, "--", *passed, *options, "--format", "json"]
    )


def check(results):
    for (name, _, wanted), result in zip(LOOP, results, strict=True):
        assert not result.get("isError"), (name, result)
        assert wanted in result["content"][0]["text"], name


def test_the_inspector_finds_no_fault_in_any_schema():
    report = inspect("--method", "tools/list", "--strict")
    assert {tool["name"] for tool in report["result"]["tools"]} == surface().tools.keys()
    assert not report.get("schemaFindings")


def test_the_loop_runs_through_the_inspector_with_a_new_server_for_each_call():
    calls = (("--tool-name", name, "--tool-args-json", json.dumps(given)) for name, given, _ in LOOP)
    check([inspect("--method", "tools/call", *call)["result"] for call in calls])


def test_the_loop_runs_through_the_typescript_sdk():
    outside_program("mcp-inspector")  # the SDK is installed with it
    client = [*outside_program("node"), Path(__file__).with_name("client.mjs"), TOOLS / "npm"]
    report = output([*client, *DOKORO], input=json.dumps([call[:2] for call in LOOP]))
    assert len(report["tools"]) == 47
    check(report["results"])
