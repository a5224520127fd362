"""Stands between the plugin and ClickHouse on loopback, so that replies can be cut."""

import random
import select
import socket
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread


class Relay(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), Connection)
        self.upstream = ("127.0.0.1", port)
        #: The share of replies that end at a random byte.
        self.cut_share = 0.0
        Thread(target=self.serve_forever, daemon=True).start()


class Connection(BaseRequestHandler):
    server: Relay

    def handle(self) -> None:
        with suppress(OSError), socket.create_connection(self.server.upstream) as upstream:
            peers = {self.request.fileno(): (self.request, upstream), upstream.fileno(): (upstream, self.request)}
            watched = select.poll()
            for descriptor, (end, _) in peers.items():
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                watched.register(descriptor, select.POLLIN)
            while True:
                for descriptor, _ in watched.poll():
                    sender, receiver = peers[descriptor]
                    if not (data := sender.recv(1 << 16)):
                        return
                    if sender is upstream and random.random() < self.server.cut_share:
                        receiver.sendall(data[: random.randrange(len(data))])
                        return
                    receiver.sendall(data)
