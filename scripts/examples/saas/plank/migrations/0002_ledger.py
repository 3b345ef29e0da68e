from pathlib import Path

from django.db import migrations


class Migration(migrations.Migration):
    """Runs 0002_ledger.sql, the output of `notify-admin init --sql`."""

    dependencies = [("plank", "0001_initial")]
    operations = [migrations.RunSQL(Path(__file__).with_suffix(".sql").read_text())]
