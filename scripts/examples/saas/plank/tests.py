import json
import re
import subprocess
from datetime import timedelta
from decimal import Decimal

from django.contrib.auth.models import User
from django.db import IntegrityError, connection, transaction
from django.test import SimpleTestCase
from django.utils import timezone

from .models import Invoice, Task
from .testing import NOTIFY, MailTestCase


def body(mail, kind="plain"):
    return mail.get_body([kind]).get_content()


def link(mail):
    """The path of the mail's first link, which must be the same in its text and its HTML."""
    pattern = r'https://plank\.example(/[^\s"]*)'
    (path,) = {re.search(pattern, body(mail, kind))[1] for kind in ("plain", "html")}
    return path


class TemplateTests(SimpleTestCase):
    """These need no database."""

    def preview(self, event, **data):
        command = ["notify-admin", "preview", "--config", NOTIFY / "notify.json"]
        command += ["--to", "ann@example.com", "--event", event, "--data", json.dumps(data)]
        return json.loads(subprocess.check_output(command))

    def test_a_comment_stays_text(self):
        mail = self.preview("comment", author="bob", text="<b>hi</b>", task=7, title="Q&A")
        self.assertIn("&lt;b&gt;hi&lt;/b&gt;", mail["html"])
        self.assertIn('bob on "Q&A"', mail["text"])

    def test_the_layout_brings_its_logo(self):
        mail = self.preview("reset", path="/reset/1/a")
        (logo,) = mail["attachments"]
        self.assertIn(f'src="cid:{logo["cid"]}"', mail["html"])


class MailTests(MailTestCase):
    def setUp(self):
        self.ann = User.objects.create_user("ann", "ann@example.com", "old password")
        self.bob = User.objects.create_user("bob", "bob@example.com")
        self.task = Task.objects.create(owner=self.ann, title="Launch")
        self.client.force_login(self.ann)

    def test_an_invitation_reaches_someone_without_an_account(self):
        self.client.post("/invite", {"email": "cy@example.com"})
        (mail,) = self.deliver()
        self.assertEqual(mail["To"], "cy@example.com")
        self.assertEqual(mail["From"], "ann via Plank <hello@plank.example>")
        self.assertEqual(mail["Reply-To"], "ann@example.com")

        self.client.logout()
        form = {"username": "cy", "password1": "a password", "password2": "a password"}
        self.assertRedirects(self.client.post(link(mail), form), "/")
        self.assertEqual(User.objects.get(username="cy").email, "cy@example.com")

    def test_a_reset_link_works_and_leaves_the_ledger(self):
        self.client.logout()
        self.client.post("/reset", {"email": "ann@example.com"})
        (mail,) = self.deliver()
        form = {"new_password1": "new password", "new_password2": "new password"}
        self.client.post(self.client.get(link(mail)).url, form)
        self.assertTrue(self.client.login(username="ann", password="new password"))

        with connection.cursor() as cursor:
            cursor.execute("SELECT i::text FROM notify_intents i WHERE event = 'reset'")
            self.assertNotIn(link(mail), str(cursor.fetchall()))

    def test_an_invoice_carries_its_pdf(self):
        invoice = Invoice.issue(self.ann, "PL-1", Decimal("49.90"))
        (mail,) = self.deliver()
        self.assertIn("€49.90", body(mail, "html"))
        (file,) = mail.iter_attachments()
        self.assertEqual(file.get_filename(), "PL-1.pdf")
        self.assertEqual(file.get_content_type(), "application/pdf")
        self.assertEqual(file.get_content(), invoice.pdf)

    def test_a_change_that_rolls_back_sends_nothing(self):
        with self.assertRaises(IntegrityError), transaction.atomic():
            Invoice.issue(self.ann, "PL-1", 10)
            Invoice.issue(self.bob, "PL-1", 10)
        self.assertEqual(self.deliver(), [])

    def test_comments_make_one_mail_without_the_deleted(self):
        self.task.add_comment(self.bob, "First")
        self.task.add_comment(self.bob, "Regretted").delete()
        self.task.add_comment(self.bob, "Second")
        (mail,) = self.deliver()
        self.assertEqual(mail["Subject"], "New comments on your tasks (2)")
        self.assertEqual(re.findall("First|Regretted|Second", body(mail)), ["First", "Second"])
        self.assertContains(self.client.get(link(mail)), "Second")

    def test_finishing_a_task_withdraws_its_reminder(self):
        self.task.schedule(timezone.now())
        self.client.post(f"/tasks/{self.task.pk}/finish")
        self.assertEqual(self.deliver(), [])

    def test_a_moved_task_reminds_once_at_its_new_time(self):
        self.task.schedule(timezone.now())
        self.task.schedule(timezone.now() + timedelta(days=7))
        self.assertEqual(self.deliver(), [])
        self.task.schedule(timezone.now())
        self.assertEqual([mail["Subject"] for mail in self.deliver()], ["Due soon: Launch"])

    def test_preferences_show_at_once_and_spare_what_is_essential(self):
        page = self.client.post("/preferences", {"comment": "on"}, follow=True)
        self.assertEqual(page.context["form"].initial, {"comment": True, "reminder": False})
        self.task.schedule(timezone.now())
        Invoice.issue(self.ann, "PL-1", 10)
        self.assertEqual([mail["Subject"] for mail in self.deliver()], ["Your Plank invoice PL-1"])

    def test_unsubscribing_by_a_mail_shows_in_the_preferences(self):
        self.task.add_comment(self.bob, "Noise")
        (mail,) = self.deliver()
        token = re.search(r"/unsubscribe/([^>]+)>", mail["List-Unsubscribe"])[1]
        self.shell(f"notify-contact unsubscribe --token={token}")
        page = self.client.get("/preferences")
        self.assertEqual(page.context["form"].initial, {"comment": False, "reminder": True})
