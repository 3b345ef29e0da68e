"""Each change enqueues its mail in its own transaction. notify/notify.json has the other half."""

import uuid
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import models, transaction

from . import outbox, pdf


class Invitation(models.Model):
    inviter = models.ForeignKey(User, models.CASCADE)
    email = models.EmailField()
    token = models.UUIDField(default=uuid.uuid4, unique=True)

    @classmethod
    @transaction.atomic
    def extend(cls, inviter, email):
        invitation = cls.objects.create(inviter=inviter, email=email)
        # No recipient: the event's own directory reads the address from this row.
        outbox.enqueue("invitation", invitation.pk)
        return invitation


class Invoice(models.Model):
    customer = models.ForeignKey(User, models.PROTECT)
    number = models.CharField(max_length=20, unique=True)
    total = models.DecimalField(max_digits=10, decimal_places=2)
    pdf = models.BinaryField()
    issued_at = models.DateTimeField(auto_now_add=True)

    @classmethod
    @transaction.atomic
    def issue(cls, customer, number, total):
        lines = [f"Plank invoice {number}", f"To {customer.username}", f"Total: € {total}"]
        invoice = cls.objects.create(
            customer=customer, number=number, total=total, pdf=pdf.page(lines)
        )
        outbox.enqueue("invoice", invoice.pk, customer.pk)
        return invoice


class Task(models.Model):
    owner = models.ForeignKey(User, models.CASCADE)
    title = models.CharField(max_length=200)
    due_at = models.DateTimeField(null=True)
    done = models.BooleanField(default=False)

    @transaction.atomic
    def schedule(self, due_at):
        self.due_at = due_at
        self.save(update_fields=["due_at"])
        outbox.cancel("reminder", self.pk)
        outbox.enqueue(
            "reminder",
            self.pk,
            self.owner_id,
            version=uuid.uuid4().hex,  # with the old one, this would be a replay
            not_before=due_at - timedelta(days=1),
        )

    @transaction.atomic
    def finish(self):
        self.done = True
        self.save(update_fields=["done"])
        outbox.cancel("reminder", self.pk)

    @transaction.atomic
    def add_comment(self, author, text):
        comment = self.comments.create(author=author, text=text)
        if author != self.owner:
            outbox.enqueue("comment", comment.pk, self.owner_id)
        return comment


class Comment(models.Model):
    task = models.ForeignKey(Task, models.CASCADE, related_name="comments")
    author = models.ForeignKey(User, models.CASCADE)
    text = models.TextField()
