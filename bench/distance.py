"""Puts a server on loopback some milliseconds away, there and back."""

import socket
import time
from contextlib import suppress
from threading import Thread


class Distance:
    """A thread for each direction of each connection, since an event loop's timers are too coarse."""

    def __init__(self, server_port, milliseconds):
        self._server, self._one_way = ("127.0.0.1", server_port), milliseconds / 2000
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            near, far = self._listener.accept()[0], socket.create_connection(self._server)
            for source, sink in ((near, far), (far, near)):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                Thread(target=self._carry, args=(source, sink), daemon=True).start()

    def _carry(self, source, sink):
        """What arrives while earlier bytes are on their way waits a whole turn, so none is ever early."""
        with suppress(OSError):
            while data := source.recv(1 << 20):
                time.sleep(self._one_way)
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
