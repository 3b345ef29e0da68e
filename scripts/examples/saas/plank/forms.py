import uuid

from django import forms
from django.contrib.auth.forms import PasswordResetForm
from django.urls import reverse

from . import outbox


class ResetForm(PasswordResetForm):
    def send_mail(self, subject_template, body_template, context, *args, **kwargs):
        user = context["user"]
        path = reverse("password_reset_confirm", args=[context["uid"], context["token"]])
        # Keys are kept for good and data is erased, so the token is no part of the key.
        outbox.enqueue("reset", user.pk, user.pk, version=uuid.uuid4().hex, data={"path": path})


class InvitationForm(forms.Form):
    email = forms.EmailField()


class TaskForm(forms.Form):
    title = forms.CharField(max_length=200)
    due_at = forms.DateTimeField(help_text="As 2030-03-01 09:00, in UTC")


class CommentForm(forms.Form):
    text = forms.CharField(widget=forms.Textarea)


class PreferencesForm(forms.Form):
    """A field for each event that is not essential."""

    comment = forms.BooleanField(required=False, label="Comments on my tasks")
    reminder = forms.BooleanField(required=False, label="Reminders")
