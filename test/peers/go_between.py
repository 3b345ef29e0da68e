"""Stands before a server on loopback: go_between.py HTTP_PORT

Prints three ports: one that adds TLS to HTTP_PORT; a proxy that speaks SOCKS5, or CONNECT with the
login outbox:right-horse; and that proxy behind TLS. Uses cert.pem and key.pem, and appends the
target port of each tunnel to tunnels.log.
"""

import asyncio
import base64
import ssl
import sys

LOGIN = base64.b64encode(b"outbox:right-horse")


async def copy(reader, writer):
    try:
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
    finally:
        writer.close()


async def join(reader, writer, port):
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
    await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True)


async def socks(reader, writer):
    await reader.readexactly((await reader.readexactly(1))[0])
    writer.write(b"\5\0")
    request = await reader.readexactly(10)
    writer.write(b"\5\0\0\1" + bytes(6))
    return int.from_bytes(request[-2:], "big")


async def connect(reader, writer):
    request = await reader.readuntil(b"\r\n\r\n")
    if LOGIN not in request:
        writer.write(b"HTTP/1.1 407 Login\r\nContent-Length: 0\r\n\r\n")
        return None
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
    return int(request.split()[1].split(b":")[-1])


async def proxy(reader, writer):
    greet = socks if await reader.readexactly(1) == b"\5" else connect
    if port := await greet(reader, writer):
        with open("tunnels.log", "a", encoding="utf-8") as log:
            print(port, file=log)
        await join(reader, writer, port)
    writer.close()


async def front(reader, writer):
    await join(reader, writer, int(sys.argv[1]))


async def main():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    servers = [
        await asyncio.start_server(serve, "127.0.0.1", 0, ssl=context)
        for serve, context in ((front, tls), (proxy, None), (proxy, tls))
    ]
    print(*(server.sockets[0].getsockname()[1] for server in servers), flush=True)
    await asyncio.Event().wait()


asyncio.run(main())
