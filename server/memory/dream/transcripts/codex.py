"""Codex: `~/.codex/sessions/YYYY/MM/DD/rollout-*.jsonl`, perhaps compressed or archived."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from dokoro.server.memory.dream.transcripts import jsonl, reader
from dokoro.server.memory.dream.transcripts.reader import Entry, Scope, Session, mapping, string, texts
from dokoro.server.memory.store.transactions import Reading

_INJECTED = (
    "# AGENTS.md",
    "<environment_context>",
    "<user_instructions>",
    "<INSTRUCTIONS>",
    "<turn_aborted>",
    "<skill>",
)


def sessions(_db: Reading, scope: Scope) -> Iterator[Session]:
    home = reader.home("CODEX_HOME", "~/.codex")
    files = (
        path
        for folder in ("sessions", "archived_sessions")
        for path in (home / folder).rglob("*.jsonl*")
        if path.name.endswith((".jsonl", ".jsonl.zst"))
    )
    index = home / "session_index.jsonl"
    named = jsonl.records(index) if index.is_file() else ()
    titles = {string(one.get("id")): string(one.get("thread_name")) for one in named}
    for path, updated, version in jsonl.newest_first(files, scope):
        meta = mapping(next(jsonl.records(path), {}).get("payload"))
        subagent = meta.get("parent_thread_id") or "subagent" in mapping(meta.get("source"))
        if scope.covers(meta.get("cwd")) and not subagent:
            session = string(meta.get("id")) or path.name.partition(".")[0]
            yield Session("codex", session, titles.get(session, ""), updated, version, partial(entries, path))


def entries(path: Path) -> Iterator[Entry]:
    for record in jsonl.records(path):
        at, payload = record.get("timestamp"), mapping(record.get("payload"))
        if record.get("type") == "compacted":
            yield Entry("summary", string(payload.get("message")), at)
        elif record.get("type") == "response_item" and (entry := _item(payload, at)):
            yield entry


def _item(item: dict[str, Any], at: object) -> Entry | None:
    match item.get("type", "message"), item.get("role"):
        case "message", "user":
            return reader.typed(texts(item.get("content")), _INJECTED, at)
        case "message", "assistant":
            return Entry("assistant", "\n".join(texts(item.get("content"))), at)
        case "function_call" | "custom_tool_call", _:
            return reader.call(
                item.get("name"), item.get("arguments", item.get("input")), item.get("call_id"), at
            )
        case "local_shell_call", _:
            return reader.call("shell", mapping(item.get("action")).get("command"), item.get("call_id"), at)
        case "function_call_output" | "custom_tool_call_output", _:
            wrapped = mapping(output := item.get("output"))
            failed = mapping(wrapped.get("metadata")).get("exit_code")
            return reader.result(wrapped.get("output", output), item.get("call_id"), at, failed=failed)
    return None
