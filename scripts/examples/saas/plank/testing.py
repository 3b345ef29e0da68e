"""A test case whose mail goes through the real programs, to a notify-sink of its own."""

import email.policy
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from django.db import connection
from django.test import TransactionTestCase

NOTIFY = Path(__file__).resolve().parent.parent / "notify"


class MailTestCase(TransactionTestCase):
    """The programs see only what is committed, which a TestCase never is."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name)

        config = json.loads((NOTIFY / "notify.json").read_text())
        config["events"]["comment"]["digest"] = "1ms"
        (cls.folder / "notify.json").write_text(json.dumps(config))
        (cls.folder / "templates").symlink_to(NOTIFY / "templates")
        database = urlsplit(os.environ["DATABASE_URL"])
        name = connection.settings_dict["NAME"]
        cls.environment = {
            **os.environ,
            "NOTIFY_CONFIG": "notify.json",
            "NOTIFY_DB": f"postgresql://{database.netloc}/{name}",
            "NOTIFY_KEY": "0" * 64,
            "SMTP_URL": f"smtp://127.0.0.1:{cls.start_sink()}",
        }
        cls.shell("notify-admin init && notify-admin check")

    @classmethod
    def start_sink(cls):
        command = "notify-sink --smtp 0 --ports ports --log log --maildir Maildir".split()
        sink = subprocess.Popen(command, cwd=cls.folder)
        cls.addClassCleanup(sink.wait)
        cls.addClassCleanup(sink.terminate)
        ports = cls.folder / "ports"
        while not ports.exists() and sink.poll() is None:
            time.sleep(0.01)
        return json.loads(ports.read_text())["smtp"]

    @classmethod
    def shell(cls, command):
        subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=cls.folder,
            env=cls.environment,
            stdout=subprocess.DEVNULL,
            check=True,
        )

    def tearDown(self):
        # Django empties its own tables, but not the ledger.
        with connection.cursor() as cursor:
            cursor.execute(
                "INSERT INTO notify_cancel (event, object)"
                " SELECT event, object FROM notify_intents WHERE state = 'pending'"
            )

    def deliver(self):
        """Sends what is due, and returns the mails that arrived."""
        self.shell("notify-claim | notify-send -q")
        mails = []
        for file in (self.folder / "Maildir/new").iterdir():
            mails.append(email.message_from_bytes(file.read_bytes(), policy=email.policy.default))
            file.unlink()
        return mails
