"""All that the application knows of notify-outbox: three INSERTs and a SELECT."""

import json

from django.db import connection


def enqueue(event, object, recipient=None, *, version=None, data=None, not_before=None):
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO notify_enqueue (event, object, recipient, version, data, not_before)"
            " VALUES (%s, %s, %s, %s, %s, %s)",
            [event, object, recipient, version, json.dumps(data or {}), not_before],
        )


def cancel(event, object):
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO notify_cancel (event, object) VALUES (%s, %s)", [event, object])


def subscribe(recipient, event, subscribed):
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO notify_subscribe (recipient, event, subscribed) VALUES (%s, %s, %s)",
            [recipient, event, subscribed],
        )


def preferences(recipient, events):
    """Whether the recipient wants each event, also after a click on a mail's unsubscribe link."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT event, subscribed FROM notify_preferences"
            " WHERE tenant = 'default' AND recipient = %s",
            [str(recipient)],
        )
        chosen = dict(cursor.fetchall())
    return {event: chosen.get(event, chosen.get("", True)) for event in events}
