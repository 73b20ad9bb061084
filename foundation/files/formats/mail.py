"""E-mail, saved as EML or as Outlook's MSG: who wrote what to whom, its text and its attachments."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email import message_from_bytes, policy
from email.message import EmailMessage
from typing import Any

from olefile import OleFileIO
from oxmsg import Message
from oxmsg.attachment import Attachment
from oxmsg.domain import constants
from oxmsg.storage import Storage

from foundation.errors import Refused
from foundation.files import child, limits
from foundation.files.decoding import decode_labelled
from foundation.files.formats.html import text_of_html
from foundation.files.kinds import EMAILS, PACKED, UNREADABLE, WORKBOOKS, Kind, kind_of, mail_headers
from foundation.files.reader import read_plain, read_plain_sheets
from foundation.files.tables.sheets import Sheet
from foundation.text import one_line, with_plain_line_ends

_HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")
_RECIPIENTS = {1: "To", 2: "Cc", 3: "Bcc"}
_SIGNATURES = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")
_SEALED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_SEALED_TEXT = "(Its text is encrypted, or sealed with a signature, and cannot be read.)"
_RTF_ONLY = "(Its text is stored only as RTF, and cannot be read. Save the e-mail as EML.)"
_EMBEDDED_MESSAGE = "__substg1.0_3701000D"
_PROPERTIES = "__properties_version1.0"


@dataclass
class _Mail:
    headers: dict[str, str]
    texts: list[str] = field(default_factory=list)
    attachments: list[tuple[str, "bytes | _Mail"]] = field(default_factory=list)


def check(data: bytes) -> None:
    """Refuse a damaged e-mail, but not for an attachment that cannot be read."""
    _opened(data)


def lines(data: bytes, notes: list[str]) -> Iterator[str]:
    mail = _opened(data)
    yield from _letter(mail)
    for name, content in _attachments(mail):
        yield f"\n[Attachment: {name}]"
        if isinstance(content, _Mail):
            yield from _letter(content)
            continue
        try:
            text, note = _text_of(name, content)
        except Refused as refusal:
            text, note = f"(It cannot be read. {refusal})", str(refusal)
        notes += [f"Its attachment “{name}”: {note}"] * bool(note)
        yield text


def sheets(data: bytes) -> list[Sheet]:
    """Read the tables among its attachments, each under its file's name."""
    found = []
    for name, content in _attachments(_opened(data)):
        if isinstance(content, _Mail):
            continue
        try:
            if (kind := kind_of(name, content)) in WORKBOOKS:
                tables = [Sheet(**each) for each in child.result("sheets", kind, content)]
            else:
                is_table = name.lower().endswith((".csv", ".tsv", ".jsonl", ".xls"))
                tables = read_plain_sheets(name, content) if is_table else []
        except Refused as refusal:
            raise Refused(f"Its attachment “{name}”: {refusal}") from None
        found += [replace(each, name=f"{name}: {each.name}" if tables[1:] else name) for each in tables]
    if not found:
        raise Refused("It is an e-mail with no table attached.")
    return found


def _letter(mail: _Mail) -> Iterator[str]:
    yield from (
        f"{name}: {' '.join(mail.headers[name].split())}" for name in _HEADERS if mail.headers.get(name)
    )
    yield from (f"\n{with_plain_line_ends(text).strip()}" for text in mail.texts if text.strip())


def _text_of(name: str, data: bytes) -> tuple[str, str]:
    kind = kind_of(name, data)
    if kind in PACKED:
        text, note = child.result("text", kind, data)
        return text, note
    document = read_plain(name, data, kind)
    if document.kind == Kind.TEXT:
        return document.text, document.note
    if kind == Kind.IMAGE:
        return "(A picture, which is not read.)", ""
    raise Refused(document.note or UNREADABLE)


def _attachments(mail: _Mail) -> list[tuple[str, bytes | _Mail]]:
    """List the attachments. Each attached e-mail is followed by its own, whose names lead through it."""
    found: list[tuple[str, bytes | _Mail]] = []

    def gather(holder: _Mail, path: str, depth: int) -> None:
        if depth > limits.MAIL_DEPTH:
            raise Refused(f"It has e-mails within e-mails more than {limits.MAIL_DEPTH} levels deep.")
        for name, content in holder.attachments:
            # One that cannot be opened stays a file, whose fault is then told.
            with suppress(Exception):
                if isinstance(content, bytes) and kind_of(name, content) in EMAILS:
                    content = _parsed(content)
            found.append((label := path + one_line(name, 80), content))
            if len(found) > limits.MAIL_ATTACHMENTS:
                raise Refused(f"It has more than {limits.MAIL_ATTACHMENTS} attachments.")
            if isinstance(content, _Mail):
                gather(content, f"{label} > ", depth + 1)

    gather(mail, "", 1)
    return found


def _opened(data: bytes) -> _Mail:
    _attachments(mail := _parsed(data))
    return mail


def _parsed(data: bytes) -> _Mail:
    if headers := mail_headers(data):
        return _from_eml(message_from_bytes(data[headers.start(1) :], policy=policy.default))
    with OleFileIO(io.BytesIO(data)) as container:
        return _from_msg(Storage.from_ole(container))


def _from_eml(message: Any) -> _Mail:
    mail = _Mail({name: _header(message, name) for name in _HEADERS})
    _add_part(mail, message)
    return mail


def _header(message: EmailMessage, name: str) -> str:
    """Read a header as plain text: the parser of addresses drops what it finds malformed."""
    values = (value for key, value in message.raw_items() if key.lower() == name.lower())
    return ", ".join(str(policy.default.header_fetch_parse("Subject", value)) for value in values)


def _add_part(mail: _Mail, part: Any) -> None:
    media_type, name = part.get_content_type(), part.get_filename()
    if media_type in _SEALED:
        mail.texts.append(_SEALED_TEXT)
    elif media_type == "message/rfc822" and part.is_multipart():
        mail.attachments.append((name or "e-mail", _from_eml(part.get_payload(0))))
    elif media_type == "multipart/alternative" and part.is_multipart():
        # The last form is the one that people see. The plain one may only say to look at that.
        forms = part.get_payload()
        invitations = [form for form in forms if form.get_content_type() == "text/calendar"]
        for form in [form for form in forms if form not in invitations][-1:] + invitations:
            _add_part(mail, form)
    elif part.is_multipart():
        for each in part.get_payload():
            _add_part(mail, each)
    elif media_type in ("text/plain", "text/html") and not (name or part.is_attachment()):
        text = decode_labelled(part.get_payload(decode=True), part.get_content_charset())
        mail.texts.append(text_of_html(text, "") if media_type == "text/html" else text)
    elif media_type not in _SIGNATURES:
        mail.attachments.append((name or media_type, part.get_payload(decode=True) or str(part).encode()))


def _from_msg(storage: Storage) -> _Mail:
    message = Message(storage)
    mail = _Mail({"From": _sender(message), "Date": str(message.sent_date or ""), "Subject": message.subject})
    for each in message.recipients:
        header = _RECIPIENTS.get(
            (each.properties.int_prop_value(constants.PID_RECIPIENT_TYPE) or 1) & 3, "To"
        )
        person = _person(each.name, each.email_address)
        mail.headers[header] = ", ".join(filter(None, [mail.headers.get(header), person]))
    if html := message.properties.binary_prop_value(constants.PID_HTML):
        mail.texts.append(text_of_html(decode_labelled(html, message.properties.body_encoding), ""))
    elif text := message.body or text_of_html(message.html_body or "", ""):
        mail.texts.append(text)
    elif message.properties.binary_prop_value(constants.PID_RTF_COMPRESSED):
        mail.texts.append(_RTF_ONLY)
    for holder in storage.iter_attachment_storages():
        attachment = Attachment(holder)
        name = attachment.file_name or attachment.properties.str_prop_value(constants.PID_DISPLAY_NAME)
        inner = next((each for each in holder.storages if each.name == _EMBEDDED_MESSAGE), None)
        if inner and any(stream.name == _PROPERTIES for stream in inner.streams):
            mail.attachments.append((name or "e-mail", _from_msg(_as_own_file(inner))))
        else:
            mail.attachments.append((name or "attachment", attachment.file_bytes or b""))
    return mail


def _sender(message: Message) -> str:
    """Name the sender. Within a company, the library prefers a directory's address to an e-mail address."""
    value = message.properties.str_prop_value
    address = value(constants.PID_SENDER_SMTP_ADDRESS) or value(constants.PID_SENDER_EMAIL_ADDRESS)
    return _person(value(constants.PID_SENDER_NAME) or "", address or "") or message.sender or ""


def _person(name: str, address: str) -> str:
    name, address = name.strip("\0 "), address.strip("\0 ")
    return f"{name} <{address}>" if name not in ("", address) and "@" in address else name or address


def _as_own_file(storage: Storage) -> Storage:
    """Pad an embedded message's header of properties, which is eight bytes shorter than the library wants."""
    streams = (
        replace(each, bytes_=each.bytes_[:24] + bytes(8) + each.bytes_[24:])
        if each.name == _PROPERTIES
        else each
        for each in storage.streams
    )
    return replace(storage, streams=tuple(streams))
