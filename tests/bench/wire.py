"""A bare HTTP client, light enough to play a thousand devices beside the server."""

import asyncio
import json
from typing import Any

from testbed import ADDRESS, PORT


class Connection:
    def __init__(self, bearer: str = "", caller: str = "", port: int = PORT) -> None:
        self.port = port
        self.headers = f"host: {ADDRESS}\r\nauthorization: Bearer {bearer}\r\n"
        self.headers += f"rookery-caller: {caller}\r\n" if caller else ""
        self.streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def post(self, path: str, request: object, method: str = "POST") -> Any:
        if self.streams is None:
            self.streams = await asyncio.open_connection("127.0.0.1", self.port)
        reader, writer = self.streams
        body = json.dumps(request).encode()
        head = f"{method} {path} HTTP/1.1\r\n{self.headers}content-length: {len(body)}\r\n\r\n"
        writer.write(head.encode() + body)
        answer = await reader.readuntil(b"\r\n\r\n")
        length = answer.partition(b"content-length: ")[2].partition(b"\r")[0]
        body = await reader.readexactly(int(length or 0))
        if not answer.startswith(b"HTTP/1.1 2"):
            raise RuntimeError(f"{path}: {body.decode()}")
        return json.loads(body) if body else None
