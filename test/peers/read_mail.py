"""Prints, as a JSON line, what Python's email package makes of each file."""

import email
import email.policy
import hashlib
import json
import sys


def content(mail, subtype):
    part = mail.get_body((subtype,))
    return part.get_content().replace("\r\n", "\n") if part else None


def shape(part):
    if not part.is_multipart():
        return part.get_content_type()
    return f"{part.get_content_subtype()}({' '.join(map(shape, part.iter_parts()))})"


def files(mail):
    return [
        dict(
            name=part.get_filename(),
            type=part.get_content_type(),
            parameters=dict(part["Content-Type"].params),
            id=part["Content-ID"],
            disposition=part.get_content_disposition(),
            sha256=hashlib.sha256(part.get_payload(decode=True)).hexdigest(),
        )
        for part in mail.walk()
        if part.get_content_disposition()
    ]


for path in sys.argv[1:]:
    with open(path, "rb") as file:
        raw = file.read()
    mail = email.message_from_bytes(raw, policy=email.policy.default)
    defects = [defect for part in mail.walk() for defect in part.defects]
    defects += [defect for part in mail.walk() for value in part.values() for defect in value.defects]
    facts = {name.lower(): str(value) for name, value in mail.items()}
    facts.update(
        headers=sorted(mail.keys()),
        text=content(mail, "plain"),
        html=content(mail, "html"),
        defects=[str(defect) for defect in defects],
        shape=shape(mail),
        files=files(mail),
        longest_line=max(map(len, raw.splitlines())),
        ascii=raw.isascii(),
    )
    print(json.dumps(facts))
