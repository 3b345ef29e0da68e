"""SMTP servers on loopback that each fall silent at one step: stalling_server.py STEP...

Prints "STEP PORT" for each, and appends the step to stalls.log when a client has reached it. The
steps are greeting, ehlo, starttls, handshake, auth, and refusal (of the login, with QUIT left
unanswered). Uses cert.pem and key.pem.
"""

import signal
import socket
import ssl
import sys
import threading

tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("cert.pem", "key.pem")
OFFER = b"250-peer\r\n250-STARTTLS\r\n250 AUTH PLAIN\r\n"
DIALOGUE = [
    ("greeting", b"220 peer\r\n"),
    ("ehlo", OFFER),
    ("starttls", b"220 Go on\r\n"),
    ("handshake", None),
    ("", OFFER),
    ("auth", b"535 No\r\n"),
]


def serve(listener, stall):
    client, _ = listener.accept()
    for step, reply in DIALOGUE:
        if reply and step != "greeting":
            client.recv(4096)
        if step == stall:
            break
        if reply:
            client.sendall(reply)
        else:
            client = tls.wrap_socket(client, server_side=True)
    with open("stalls.log", "a", encoding="utf-8") as log:
        print(stall, file=log)
    threading.Event().wait()


for name in sys.argv[1:]:
    server = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, args=(server, name), daemon=True).start()
    print(name, server.getsockname()[1])
sys.stdout.flush()
signal.pause()
