#!/usr/bin/python3
"""Spells libphonenumber's example numbers in the usual ways, and scores how they are imported.

    phone-examples.py MOBILE|FIXED_LINE     prints "TRIED READ WRONG", and each miss on stderr

It imports into the ledger of $NOTIFY_CONFIG, which must be SQLite's.
"""
import json
import os
import sqlite3
import subprocess
import sys

import phonenumbers
from phonenumbers import PhoneNumberFormat as Form


def spellings(region, number):
    code, own = number.country_code, phonenumbers.national_significant_number(number)
    trunk = phonenumbers.ndd_prefix_for_region(region, True) or ""
    yield phonenumbers.format_number(number, Form.NATIONAL)
    yield phonenumbers.format_number(number, Form.INTERNATIONAL)
    yield phonenumbers.format_number(number, Form.RFC3966)
    yield f"{code}{own}"
    yield f"+{code} {trunk}{own}"
    yield f"00{code} {own}"


with open(os.environ["NOTIFY_CONFIG"], encoding="utf-8") as file:
    config = json.load(file)
rows, right = {}, {}
for region in sorted(phonenumbers.SUPPORTED_REGIONS):
    kind = getattr(phonenumbers.PhoneNumberType, sys.argv[1])
    number = phonenumbers.example_number_for_type(region, kind)
    for way, text in enumerate(spellings(region, number) if number else []):
        name = f"{sys.argv[1]} {region} {way} {text}"
        right[name] = phonenumbers.format_number(number, Form.E164)
        rows.setdefault(number.country_code, []).append({"recipient": name, "phone": text})

for code, some in rows.items():
    with open("country.json", "w", encoding="utf-8") as file:
        json.dump({"db": config["db"], "country_code": code}, file)
    done = subprocess.run(["notify-contact", "import", "--config", "country.json", "-"], check=False,
                          input="\n".join(map(json.dumps, some)).encode(), capture_output=True)
    assert done.returncode in (0, 65), done.stderr

kept = dict(sqlite3.connect(config["db"]).execute("SELECT recipient, phone FROM notify_contacts"))
misses = [name for name, number in right.items() if kept.get(name) != number]
for name in misses:
    print(name, "is", right[name], "and was read as", kept.get(name), file=sys.stderr)
print(len(right), len(right) - len(misses), sum(name in kept for name in misses))
