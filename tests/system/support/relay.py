"""A TCP relay on loopback that stands in for a network: it can be far, slow or cut, and lose connections."""

import contextlib
import queue
import socket
import struct
import threading
import time


class Relay:
    def __init__(self, port: int, round_trip: float = 0, host: str = "127.0.0.1") -> None:
        self.target = (host, port)
        self.round_trip = round_trip
        self.bytes_per_second = float("inf")
        self.connected = threading.Event()  # Clear it, and bytes are held back without a word.
        self.connected.set()
        self.clients: set[socket.socket] = set()
        self.forgotten: set[socket.socket] = set()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.url = f"grpc://127.0.0.1:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def forget_connections(self) -> None:
        """Like a NAT router: their clients get a reset when they next send."""
        self.forgotten = set(self.clients)

    def reset_connections(self) -> None:
        self.forget_connections()
        for client in self.forgotten:
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RD)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                self.clients.add(client)
                server = socket.create_connection(self.target)
                for source, sink in ((client, server), (server, client)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    line: queue.Queue[tuple[float, bytes]] = queue.Queue(256)
                    threading.Thread(target=self._read, args=(source, line), daemon=True).start()
                    threading.Thread(target=self._write, args=(sink, line), daemon=True).start()

    def _read(self, source: socket.socket, line: "queue.Queue[tuple[float, bytes]]") -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(16384 if self.bytes_per_second < 1e6 else 1 << 20):
                if source in self.forgotten:
                    break
                line.put((time.monotonic() + self.round_trip / 2, data))
        self.clients.discard(source)
        if source in self.forgotten:
            source.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            source.close()
        line.put((0, b""))

    def _write(self, sink: socket.socket, line: "queue.Queue[tuple[float, bytes]]") -> None:
        with contextlib.suppress(OSError):
            for due, data in iter(line.get, (0, b"")):
                time.sleep(max(0, due - time.monotonic()) + len(data) / self.bytes_per_second)
                self.connected.wait()
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
