"""An aiosmtpd on loopback: smtp_server.py PORT plain|starttls|smtps [USER:PASSWORD]

It uses cert.pem and key.pem, and appends to peer.log a line for each login and each mail.
"""

import json
import signal
import ssl
import sys

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

port, mode, *accounts = sys.argv[1:]


def log(**facts):
    with open("peer.log", "a", encoding="utf-8") as file:
        print(json.dumps(facts), file=file)


def authenticate(server, session, envelope, mechanism, login):
    right = (login.login + b":" + login.password).decode() in accounts
    log(event="login", ok=right)
    return AuthResult(success=right, handled=False)


class Handler:
    async def handle_DATA(self, server, session, envelope):
        log(
            event="mail",
            tls=server.transport.get_extra_info("ssl_object") is not None,
            login=bool(session.authenticated),
            recipients=envelope.rcpt_tos,
            size=len(envelope.content),
        )
        return "250 OK"


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("cert.pem", "key.pem")
Controller(
    Handler(),
    hostname="127.0.0.1",
    port=int(port),
    server_hostname="peer.test",
    ssl_context=context if mode == "smtps" else None,
    tls_context=context if mode == "starttls" else None,
    authenticator=authenticate,
    auth_require_tls=mode == "starttls" or not accounts,
    ready_timeout=30,
).start()
signal.pause()
