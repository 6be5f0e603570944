"""Stands between a device and its server, and can fail as a network does."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, port: int, to_port: int) -> None:
        self.listener = socket.create_server(("127.0.0.1", port))
        self.to_port = to_port
        self.open: set[socket.socket] = set()
        # Requests arrive and are carried out, but their senders never learn of it.
        self.drops_answers = False
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        while True:
            near, _ = self.listener.accept()
            try:
                far = socket.create_connection(("127.0.0.1", self.to_port))
            except OSError:
                near.close()
                continue
            self.open |= {near, far}
            for way in [(near, far, False), (far, near, True)]:
                threading.Thread(target=self.forward, args=way, daemon=True).start()

    def forward(self, source: socket.socket, sink: socket.socket, is_answer: bool) -> None:
        with suppress(OSError):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (piece := source.recv(65536)) and not (is_answer and self.drops_answers):
                sink.sendall(piece)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        self.open.discard(source)

    def cut(self) -> None:
        for end in self.open.copy():
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
