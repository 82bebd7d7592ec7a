"""The daemon's ZeroMQ sockets, and who may connect to them."""

import errno
import logging
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import zmq
from zmq.auth.thread import ThreadAuthenticator

from codebook.errors import InputError
from tracker.config.loading import Config
from tracker.config.schema import secret_path
from tracker.daemon.process_memory import release_freed_memory, resident_bytes
from tracker.protocol.curve import read_key, secure

log = logging.getLogger(__name__)

DOMAIN = "houghtrack"
BACKLOG = {zmq.XPUB: 1000, zmq.ROUTER: 8}  # messages kept for a slow peer; it loses later ones
MAX_INCOMING = 1024  # bytes in any frame that a peer sends
MAX_FILTER_BYTES = 200_000  # in all subscribers' distinct topic filters; each byte costs ZeroMQ about fifty
MAX_GROWTH = 200 << 20  # of the daemon's memory
MAX_REQUESTS = 50  # taken at once, before the cameras get their turn


def read_keys(config: Config) -> tuple[Path | None, frozenset[bytes]]:
    """The daemon's own key file, and the public keys of the allowed clients."""
    if not (config.publish.key and config.publish.clients):
        return None, frozenset()
    key, folder = secret_path(config.publish.key, config.folder), config.folder / config.publish.clients
    try:
        read_key(key, secret=True)
        return key, frozenset(read_key(path) for path in folder.iterdir() if path.suffix == ".key")
    except (ValueError, OSError) as error:
        raise InputError(f"[publish]: {error}") from None


class Sockets:
    def __init__(self, config: Config) -> None:
        self._key, self._clients = read_keys(config)
        self._endpoints = {zmq.XPUB: config.publish.bind} | (
            {zmq.ROUTER: config.control.bind} if config.control else {}
        )
        self._sockets: dict[zmq.SocketType, zmq.Socket[bytes]] = {}
        self._filter_bytes, self._usual_bytes = 0, resident_bytes()
        with ExitStack() as stack:
            self._context = stack.enter_context(zmq.Context())
            if self._key:
                authenticator = ThreadAuthenticator(self._context)
                authenticator.start()
                stack.callback(authenticator.stop)
                authenticator.configure_curve_callback(DOMAIN, self)
            stack.callback(self._close_sockets)
            for kind in self._endpoints:
                self._bind(kind)
            self.close = stack.pop_all().close

    @property
    def all(self) -> list[zmq.Socket[bytes]]:
        return list(self._sockets.values())

    def _close_sockets(self) -> None:
        for each in self.all:
            each.close()

    def callback(self, _domain: str, key: bytes) -> bool:
        """Asked by the authenticator for each client."""
        return key in self._clients

    def allow(self, clients: frozenset[bytes]) -> None:
        revoked, self._clients = self._clients - clients, clients
        for kind in self._endpoints if revoked else ():
            self._drop_peers(kind)

    def guard_memory(self, settled: bool = False) -> None:
        """ZeroMQ has no limit on connections, or on the parts of a message. `settled` resets the usual size."""
        if not settled and resident_bytes() - self._usual_bytes > MAX_GROWTH:
            log.warning("peers took too much memory, so all were made to connect again")
            for kind in self._endpoints:
                self._drop_peers(kind)
            time.sleep(0.2)  # their memory is freed in the background
            release_freed_memory()
            settled = True
        if settled:
            self._usual_bytes = resident_bytes()

    def publish(self, frame: bytes) -> None:
        self._sockets[zmq.XPUB].send(frame)

    def reply(self, envelope: list[bytes], frame: bytes) -> None:
        self._sockets[zmq.ROUTER].send_multipart([*envelope, frame])

    def requests(self) -> Iterator[tuple[list[bytes], bytes]]:
        """Each waiting request, after the envelope that its reply needs. Call when any socket is readable."""
        self._read_subscriptions()
        control = self._sockets.get(zmq.ROUTER)
        for _ in range(MAX_REQUESTS):
            if not control or not control.poll(0):
                return
            *envelope, request = control.recv_multipart()
            if len(envelope) <= 3:
                yield envelope, request

    def _read_subscriptions(self) -> None:
        """ZeroMQ keeps every filter that it is sent, without limit."""
        publisher = self._sockets[zmq.XPUB]
        while publisher.poll(0):
            frame = publisher.recv()
            self._filter_bytes = max(0, self._filter_bytes + (len(frame) + 8) * (-1 if frame[:1] == b"\0" else 1))
            if self._filter_bytes > MAX_FILTER_BYTES:
                log.warning("a subscriber sent too many topic filters, so all were made to connect again")
                self._drop_peers(zmq.XPUB)
                return

    def _drop_peers(self, kind: zmq.SocketType) -> None:
        self._sockets[kind].close(0)
        if kind == zmq.XPUB:
            self._filter_bytes = 0
        for _ in range(100):  # the port is freed in the background
            with suppress(InputError):
                return self._bind(kind)
            time.sleep(0.02)
        self._bind(kind)

    def _bind(self, kind: zmq.SocketType) -> None:
        endpoint = self._endpoints[kind].replace("//localhost:", "//127.0.0.1:")
        made = self._sockets[kind] = self._context.socket(kind)
        made.sndhwm, made.rcvhwm, made.maxmsgsize = BACKLOG[kind], 100, MAX_INCOMING
        made.linger, made.ipv6, made.handshake_ivl = 300, "[" in endpoint, 5000
        made.tcp_keepalive, made.tcp_keepalive_idle = 1, 60
        # With a domain, ZeroMQ refuses its oldest protocol, which a web page's POST to this port could pass for.
        made.zap_domain = DOMAIN.encode()
        if self._key:
            secure(made, self._key)
        try:
            if endpoint.startswith("ipc://"):
                _check_unused(Path(endpoint.removeprefix("ipc://")))
            made.bind(endpoint)
        except (zmq.ZMQError, OSError) as error:
            made.close(0)
            raise InputError(f"cannot listen on {endpoint}: {zmq.strerror(error.errno or 0)}") from None


def _check_unused(path: Path) -> None:
    """ZeroMQ deletes whatever is at an ipc path, be it another daemon's socket or somebody's file."""
    with socket.socket(socket.AF_UNIX) as probe:
        if path.exists() and (not path.is_socket() or probe.connect_ex(str(path)) == 0):
            raise OSError(errno.EADDRINUSE, "")
