"""browser.py LANGUAGE URL: opens the page in headless Chromium, and clicks its one button.

Prints the button's text and the next page's heading. Leaves before.png and after.png.
"""
import base64
import json
import os
import re
import subprocess
import sys
import urllib.request

language, url = sys.argv[1:]
driver = subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True)
port = next(m[1] for line in driver.stdout if (m := re.search(r"successfully on port (\d+)", line)))
base = f"http://127.0.0.1:{port}/session"


def call(path, body=None, method=None):
    data = None if body is None else json.dumps(body).encode()
    with urllib.request.urlopen(urllib.request.Request(base + path, data, method=method)) as answer:
        return json.load(answer)["value"]


def find(path):
    (element,) = call("/elements", {"using": "xpath", "value": path})
    return "/element/" + next(iter(element.values()))


def photograph(name):
    with open(name, "wb") as file:
        file.write(base64.b64decode(call("/screenshot")))


options = {
    "args": ["--headless", "--disable-sync", "--disable-gpu", "--disable-quic", "--no-first-run",
             "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
             "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
             "--window-size=500,600", f"--accept-lang={language}",
             f"--user-data-dir={os.getcwd()}/profile-{language}"],
}
if os.geteuid() == 0:  # Chromium has no sandbox for root
    options["args"].append("--no-sandbox")
try:
    wanted = {"goog:chromeOptions": options, "timeouts": {"implicit": 60000}}
    base += "/" + call("", {"capabilities": {"alwaysMatch": wanted}})["sessionId"]
    try:
        call("/url", {"url": url})
        button = find("//button")
        print(call(button + "/text"))
        photograph("before.png")
        call(button + "/click", {})
        print(call(find("//main[not(form)]/h1") + "/text"))
        photograph("after.png")
    finally:
        call("", method="DELETE")
finally:
    driver.terminate()
