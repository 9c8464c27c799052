"""A real HTTP server on a loopback port of its own, and clients for it."""

import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client

from tests.support import DOKORO


class HttpServer:
    def __init__(self, project, *args, address="0"):
        command = [*DOKORO, "serve", "--project", str(project), "--http", address, *args]
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        self.url = self.process.stderr.readline().removeprefix("Serving ").strip()
        assert self.url.startswith("http://"), self.url
        self.token_file = Path(self.process.stderr.readline().split(" is in ")[1].strip())
        self.authorised = {"Authorization": f"Bearer {self.token_file.read_text().strip()}"}

    @asynccontextmanager
    async def client(self, mode, headers=None, on_message=None, **options):
        """The SDK's client. `mode` is "legacy" for a session, or "auto" for the 2026 protocol."""
        headers = self.authorised | (headers or {})
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, timeout=120, **options) as web,
            mcp.Client(
                streamable_http_client(self.url, http_client=web), mode=mode, message_handler=on_message
            ) as client,
        ):
            yield client

    def close(self):
        self.process.terminate()
        self.process.communicate(timeout=20)
