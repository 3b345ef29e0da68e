"""An SMTP server on loopback that goes no further than the login. It prints its port.

Each line of the file "mechanisms" is NAME=CODE: one to offer, and the reply that it earns.
Each EHLO, and the name of each mechanism that is tried, is appended to the file "logins".
"""

import pathlib
import socketserver


def log(line):
    with open("logins", "a", encoding="utf-8") as file:
        print(line, file=file)


class Handler(socketserver.StreamRequestHandler):
    def say(self, text):
        self.wfile.write(text.encode() + b"\r\n")

    def handle(self):
        codes = dict(line.split("=") for line in pathlib.Path("mechanisms").read_text().split())
        self.say("220 peer.test")
        for line in self.rfile:
            verb, *words = line.decode().split()
            if verb == "EHLO":
                log(f"EHLO {words[0]}")
                self.say("250-peer.test\r\n250 AUTH " + " ".join(codes))
            elif verb == "AUTH":
                log(words[0])
                for _ in range(2 if words[0] == "LOGIN" else 1):
                    self.say("334 PDEuMkBwZWVyLnRlc3Q+")
                    self.rfile.readline()
                self.say(f"{codes[words[0]]} So it goes")
            else:
                return


with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
    print(server.server_address[1], flush=True)
    server.serve_forever()
