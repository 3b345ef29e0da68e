"""Keeps many calls open at the notify-listen on loopback's PORT, to the callback at TARGET."""

import contextlib
import socket
import sys
import time

PORT, TARGET = int(sys.argv[1]), sys.argv[2]
MIB = 1024 * 1024


def status(link):
    with contextlib.suppress(OSError):
        return int(link.recv(1024)[9:12] or 0)
    return 0


def begin(size):
    """A call that has been told to send its body, or None."""
    link = socket.create_connection(("127.0.0.1", PORT), timeout=3)
    head = f"POST {TARGET} HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: {size}\r\n\r\n"
    link.sendall(head.encode())
    return link if status(link) == 100 else link.close()


def call(size, awaited):
    """The status for a body of that size, as soon as it is the awaited one."""
    deadline, got = time.monotonic() + 5, 0
    while got != awaited and time.monotonic() < deadline:
        if link := begin(size):
            with link:
                link.sendall(b"[]".ljust(size))
                got = status(link)
    return got


def close(links):
    while links:
        links.pop().close()


held = []
while len(held) < 300 and (one := begin(2)):
    held.append(one)
print("served at once:", len(held))
close(held)
print("then:", call(2, 200))

for _ in range(4):
    held.append(begin(8 * MIB))
    held[-1].sendall(b" " * (8 * MIB - 1))
print(f"beside four of 8 MiB: {call(8 * MIB, 503)} for a large one, {call(2, 200)} for a small one")
close(held)
print("then:", call(8 * MIB, 200))
