"""Prints, as a JSON line, what Python's email package makes of each file."""

import email
import email.policy
import json
import sys


def content(mail, subtype):
    part = mail.get_body((subtype,))
    return part.get_content().replace("\r\n", "\n") if part else None


for path in sys.argv[1:]:
    with open(path, "rb") as file:
        raw = file.read()
    mail = email.message_from_bytes(raw, policy=email.policy.default)
    defects = [defect for part in mail.walk() for defect in part.defects]
    defects += [defect for value in mail.values() for defect in value.defects]
    facts = {name.lower(): str(value) for name, value in mail.items()}
    facts.update(
        headers=sorted(mail.keys()),
        text=content(mail, "plain"),
        html=content(mail, "html"),
        defects=[str(defect) for defect in defects],
        ascii=raw.isascii(),
    )
    print(json.dumps(facts))
