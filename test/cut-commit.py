#!/usr/bin/python3
"""A PostgreSQL or MySQL proxy on loopback that cuts a connection during COMMIT.

    cut-commit.py SERVER_PORT before|after|idle|midway TEXT

It prints its port. Once, in the first transaction whose SQL holds TEXT, it prints "cut" and:
  before   hangs up just before the server gets the COMMIT
  after    hangs up just after the server has answered it
  idle     falls silent, as if the client were stopped, before the round trip with the COMMIT
  midway   likewise, but halfway through sending it
"""

import asyncio
import re
import sys

server_port, when, text = int(sys.argv[1]), sys.argv[2], sys.argv[3].encode()
armed = True
COMMIT = re.compile(rb"COMMIT[\0;]")
# The end of PostgreSQL's answer to it, or a MySQL OK packet that says "no transaction, no more results".
COMMITTED = re.compile(rb"COMMIT\0|\0\0.\0\0\0[\x02\x22].\0\0", re.DOTALL)


async def serve(from_client, to_client):
    from_server, to_server = await asyncio.open_connection("127.0.0.1", server_port)
    cutting = False

    async def requests():
        global armed
        nonlocal cutting
        sent = b""
        while data := await from_client.read(65536):
            sent += data
            if COMMIT.search(sent):
                if armed and text in sent:
                    armed, cutting = False, True
                    print("cut", flush=True)
                    if when == "before":
                        return
                    if when == "midway":
                        to_server.write(COMMIT.split(data)[0])
                    if when != "after":
                        await asyncio.Future()
                sent = b""
            to_server.write(data)

    async def answers():
        withheld = b""
        while not COMMITTED.search(withheld) and (data := await from_server.read(65536)):
            if cutting:
                withheld += data
            else:
                to_client.write(data)

    tasks = [asyncio.create_task(requests()), asyncio.create_task(answers())]
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    to_client.close()
    to_server.close()


async def main():
    listener = await asyncio.start_server(serve, "127.0.0.1", 0)
    print(listener.sockets[0].getsockname()[1], flush=True)
    await listener.serve_forever()


asyncio.run(main())
