"""Drives an MCP server with the official client, and prints what it saw as JSON.

Usage: client.py MODE CALLS_JSON (http URL TOKEN | stdio COMMAND ARGUMENT...)
MODE is `auto` for the newest revision that both sides speak, or `legacy` for the handshake.
"""

import asyncio
import json
import os
import sys
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client

from mcp import Client, StdioServerParameters, stdio_client


async def main(mode: str, calls: str, transport: str, target: str, *rest: str) -> None:
    if transport == "http":
        http = httpx2.AsyncClient(headers={"authorization": f"Bearer {rest[0]}"}, timeout=60)
        connection = streamable_http_client(target, http_client=http)
    else:
        relay = StdioServerParameters(command=target, args=list(rest), env=dict(os.environ))
        connection = stdio_client(relay)
    async with Client(connection, mode=mode) as client:
        tools = (await client.list_tools()).tools
        results = [await client.call_tool(name, arguments) for name, arguments in json.loads(calls)]
        seen: dict[str, Any] = {
            "revision": client.protocol_version,
            "instructions": client.instructions,
            "tools": [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools],
            "results": [result.model_dump(by_alias=True, exclude_none=True) for result in results],
        }
    print(json.dumps(seen))


asyncio.run(main(*sys.argv[1:]))
