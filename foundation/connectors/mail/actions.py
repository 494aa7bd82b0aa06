"""The actions that search, read, draft and send mail. The libraries are slow to load, so only a call loads them."""

import contextlib
import time
from abc import ABC

from foundation.connectors import Call, Change, Connector, Effect, Invalid, Read, Refused, network, takes
from foundation.connectors.inputs import TEXT
from foundation.system.json_types import Json

MESSAGE_LIMIT = 40_000_000

_DAY = {"type": "string", "description": "A day, such as 2027-03-14."}
_LIST: Json = {"type": "array", "items": TEXT}
_FOLDER = {"type": "string", "default": "INBOX"}
_LETTER: Json = {"to": _LIST, "cc": _LIST, "bcc": _LIST, "subject": TEXT, "body": TEXT, "attachments": _LIST}
_LETTER["in_reply_to"] = {"type": "string", "description": "The message_id of the message that it answers."}
_UNREAD = {"type": "boolean", "default": False}
_LIMIT = {"type": "integer", "minimum": 1, "maximum": 500, "default": 20}
_TERMS = dict.fromkeys(("from", "to", "subject", "text"), TEXT)


def _verify_account(call: Call) -> list[str]:
    """Sign in and return the profile's account name, since IMAP cannot be asked who is signed in."""
    from foundation.connectors.mail import servers

    with servers.open_imap(call) as client:
        client.list_folders(pattern="INBOX")  # Outlook refuses a sign-in only at the first use of the mailbox.
        return [call.account]


class Folders(Read):
    """The names of the mailbox's folders."""

    def read(self, call: Call) -> list[str]:
        from foundation.connectors.mail import servers

        with servers.open_imap(call) as client:
            return sorted(name for flags, _, name in client.list_folders() if b"\\Noselect" not in flags)


class Search(Read):
    """The newest messages of a folder that match, and how many do. Nothing is marked as read."""

    inputs = takes(folder=_FOLDER, unread=_UNREAD, **_TERMS, since=_DAY, before=_DAY, limit=_LIMIT)

    def read(self, call: Call) -> Json:
        from foundation.connectors.mail import parse, servers

        criteria = servers.build_search_criteria(call.inputs, _TERMS)
        with servers.open_imap(call) as client:
            folder, validity = servers.select_folder(client, call)
            numbers = sorted(client.search(criteria, "UTF-8"), reverse=True)
            found = client.fetch(numbers[: call.inputs["limit"]], ["FLAGS", "BODY.PEEK[HEADER]"])
        messages = []
        for number, one in sorted(found.items(), reverse=True):
            about = {"id": f"{validity}-{number}", "unread": b"\\Seen" not in one[b"FLAGS"]}
            messages.append(about | parse.parse_headers(one[b"BODY[HEADER]"]))
        return {"folder": folder, "total": len(numbers), "messages": messages}


class ReadMessage(Read):
    """One message's text, and the names of its attachments. It is not marked as read."""

    inputs = takes("id", id={"type": "string", "pattern": r"^\d{1,10}-\d{1,10}$"}, folder=_FOLDER)

    def read(self, call: Call) -> Json:
        from foundation.connectors.mail import parse, servers

        validity, number = map(int, call.inputs["id"].split("-"))
        with servers.open_imap(call) as client:
            folder, current = servers.select_folder(client, call)
            parts = [f"BODY.PEEK[]<0.{MESSAGE_LIMIT}>"]
            found = client.fetch([number], parts).get(number) if validity == current and number else None
        if not found:
            hint = "Give an id from mail.search, with the same `folder`."
            raise Invalid(f"There is no message {call.inputs['id']} in {folder}.", hint=hint, code="not_found")
        raw = found[b"BODY[]<0>"]
        return {"id": call.inputs["id"], "folder": folder} | parse.parse_headers(raw) | parse.parse_content(raw)


class MessageAction(Change, ABC):
    """The base of the actions that leave a message in one of the account's folders, to be found by its Message-ID."""

    def build_effect(self, call: Call, verb: str, kind: str) -> Effect:
        from foundation.connectors.mail import compose, servers

        letter = compose.build_letter(call)
        with servers.open_imap(call) as client:
            letter["folder"] = servers.find_special_folder(client, call, kind)
        summary = f"{verb} “{letter['subject']}” to {', '.join(compose.list_recipients(letter)) or 'nobody yet'}"
        files = [one["path"] for one in letter["attachments"]]
        return Effect(summary, letter, list(compose.describe_letter(letter)), files)

    def confirm_filed(self, call: Call, letter: Json) -> str | None:
        """Return a sentence that says that the message is in its folder, or None if it is not."""
        from foundation.connectors.mail import compose, servers

        message_id = compose.build_message_id(letter, call)
        with servers.open_imap(call) as client:
            is_there = servers.find_by_message_id(client, letter["folder"], message_id)
        return f"the folder {letter['folder']} holds a message with the Message-ID {message_id}" if is_there else None


class Draft(MessageAction):
    """Put a message into the Drafts folder, for the person to finish and send."""

    inputs = takes("subject", "body", **_LETTER)
    repeatable = True

    def plan(self, call: Call) -> Effect:
        return self.build_effect(call, "draft the mail", "drafts")

    def act(self, call: Call, data: Json) -> Json:
        from foundation.connectors.mail import compose, servers

        message_id, (_, filed) = compose.build_message_id(data, call), compose.compose_message(data, call)
        with servers.open_imap(call) as client:
            servers.append_once(client, data["folder"], message_id, filed, ["\\Draft", "\\Seen"])
        return {"message_id": message_id, "folder": data["folder"]}

    def read_back(self, call: Call, data: Json) -> str | None:
        """Find its Message-ID in the Drafts folder."""
        return self.confirm_filed(call, data)

    def undo(self, call: Call, data: Json) -> None:
        from foundation.connectors.mail import compose, servers

        message_id = compose.build_message_id(data, call)
        with servers.open_imap(call) as client:
            numbers = servers.find_by_message_id(client, data["folder"], message_id, to_change=True)
            for number, one in client.fetch(numbers, ["BODY.PEEK[]"]).items():
                if not compose.is_copy_of(one[b"BODY[]"], data):
                    raise Refused("The draft has been edited since, and stays.", hint="Look at it.", code="conflict")
                client.delete_messages([number])
                if client.has_capability("UIDPLUS"):  # A plain EXPUNGE would take others' deleted messages too.
                    client.uid_expunge([number])


class Send(MessageAction):
    """Send a message, to all of its recipients or to none."""

    risk = "L3"
    inputs = takes("to", "subject", "body", **_LETTER | {"to": _LIST | {"minItems": 1}})
    irreversible = "Mail that has been sent cannot be called back."
    unverified = "That the mail was delivered or read."

    def plan(self, call: Call) -> Effect:
        from foundation.connectors.mail.servers import open_smtp

        effect = self.build_effect(call, "send the mail", "sent")
        with open_smtp(call):  # Nobody should be asked to approve what cannot sign in.
            return effect

    def act(self, call: Call, data: Json) -> Json:
        from foundation.connectors.mail import compose, servers

        message_id, recipients = compose.build_message_id(data, call), compose.list_recipients(data)
        sent, filed = compose.compose_message(data, call)
        with servers.open_smtp(call) as client:
            servers.send_message(client, data["from"][1], recipients, sent)
        # The mail is sent. The read-back reports any later failure, which must never cause a second send.
        with contextlib.suppress(Exception), servers.open_imap(call) as mailbox:
            if call.settings["server_files_sent"].lower() not in ("true", "yes"):
                servers.append_once(mailbox, data["folder"], message_id, filed, ["\\Seen"])
            for pause in (1, 2, 4):
                if servers.find_by_message_id(mailbox, data["folder"], message_id):
                    break
                time.sleep(pause)
        return {"message_id": message_id, "accepted": recipients}

    def read_back(self, call: Call, data: Json) -> str | None:
        """Find its Message-ID in the Sent folder."""
        return self.confirm_filed(call, data)


CONNECTOR = Connector(
    {"search": Search(), "read": ReadMessage(), "folders": Folders(), "draft": Draft(), "send": Send()},
    whoami=_verify_account,
    settings={"imap": None, **dict.fromkeys(("smtp", "address", "name", "sent", "drafts", "server_files_sent"), "")}
    | network.SETTINGS,
    secrets=["password"],
)
