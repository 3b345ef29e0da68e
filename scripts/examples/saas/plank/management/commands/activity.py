from datetime import timedelta
from decimal import Decimal

from django.contrib.auth.models import User
from django.core.management.base import BaseCommand
from django.utils import timezone

from plank.forms import ResetForm
from plank.models import Invitation, Invoice, Task


class Command(BaseCommand):
    help = "Makes the users ann and bob, with this password, and a cause for each kind of mail."

    def add_arguments(self, parser):
        parser.add_argument("password")

    def handle(self, password, **options):
        ann = User.objects.create_user("ann", "ann@example.com", password)
        bob = User.objects.create_user("bob", "bob@example.com", password)
        Invitation.extend(ann, "cy@example.com")
        Invoice.issue(ann, "PL-1001", Decimal("49.90"))

        reset = ResetForm({"email": bob.email})
        reset.full_clean()
        reset.save(domain_override="plank.example")

        soon = timezone.now() + timedelta(hours=3)
        launch = Task.objects.create(owner=ann, title="Publish the Q&A page")
        launch.schedule(soon)
        launch.add_comment(bob, "The draft is ready.\nTwo answers still need a number.")
        launch.add_comment(bob, "Can we keep the page <200 kB?")

        finished = Task.objects.create(owner=bob, title="Renew the domain")
        finished.schedule(soon)
        finished.finish()
