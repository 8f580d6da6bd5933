"""The fake `agy` as a process. It does what FakeAgy tells it, and imports little, so as to start fast."""

import _signal
import _socket
import marshal
import os
import sys


def tell(value):
    data = marshal.dumps(value)
    line.sendall(len(data).to_bytes(4) + data)


def spawn():
    """A helper that outlives its parent, holds its output open and ignores a polite request to go."""
    if pid := os.fork():
        return pid
    _signal.signal(_signal.SIGTERM, _signal.SIG_IGN)
    line.close()
    _signal.alarm(60)
    _signal.pause()
    return os._exit(0)


def write(stream, data):
    stream.buffer.write(data)
    stream.flush()


ORDERS = {
    "read": lambda: sys.stdin.buffer.read(),
    "out": lambda data: write(sys.stdout, data),
    "err": lambda data: write(sys.stderr, data),
    "spawn": spawn,
    "stubborn": lambda: bool(_signal.signal(_signal.SIGTERM, _signal.SIG_IGN)),
    "exit": os._exit,
}

line = _socket.socket()
line.connect(("127.0.0.1", int(sys.argv[1])))
orders = open(line.fileno(), "rb", closefd=False)  # noqa: SIM115
tell((os.getpid(), os.getcwd(), sys.argv[2:], dict(os.environ)))  # noqa: PTH109
while orders.peek(1):
    name, *arguments = marshal.load(orders)
    tell(ORDERS[name](*arguments))
