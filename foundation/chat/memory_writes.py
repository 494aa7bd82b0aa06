"""Decides what one turn may store in memory, what is pinned, and what stays private."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from foundation.chat.phrases import find_lasting_constraints, is_greeting, is_standing_order
from foundation.chat.tools import Toolbox
from foundation.memory.access import PERSONAL
from foundation.memory.chat_turns import repeats_entry
from foundation.memory.entry import Entry, normalize_text
from foundation.memory.importance import score_importance
from foundation.system.errors import Refused
from foundation.system.json_types import Json

WRITE_TOOLS = ("memory_set", "memory_add")

_LASTING_KEY = r"(?i)diet|(?<![a-z])tone|语气|饮食"
_LASTING_TEXT = r"(?i)allerg|intoleran|vegetarian|vegan|过敏|素食|吃素|忌口"


@dataclass
class MemoryWrites:
    """The rules for the writes that follow from one message."""

    toolbox: Toolbox
    message: str
    is_local: bool
    borrows_personal: bool  # The chat reads `personal`, which the project's agents may not.
    stored: list[Entry] = field(default_factory=list)
    conflicts: set[str] = field(default_factory=set)  # The ids of the facts that the person has yet to be asked about.

    def prepare(self, name: str, arguments: Json) -> Json:
        """Refuse small talk and an unconfirmed contradiction. Return the arguments, with a constraint pinned."""
        if is_greeting(self.message) or (name == "memory_add" and not score_importance(arguments["text"]).density):
            raise Refused("That is small talk, and is not stored.", hint="Just answer.", code="small_talk")
        earlier = self.toolbox.tools["memory_get"].call({"key": arguments["key"]}).data if "key" in arguments else None
        if earlier and normalize_text(earlier.get("value", "")) != normalize_text(arguments["value"]):
            self._require_confirmation(earlier, is_claimed=bool(arguments.get("replace")))
        # These outrank the arguments, as models fill in `pin` and `privacy` with their defaults.
        fixed: Json = {"pin": True} if self._is_lasting(arguments) else {}
        if self.is_local and (not earlier or self._is_borrowed(earlier["id"])):
            fixed["privacy"] = "private"
        return {key: value for key, value in arguments.items() if key != "replace"} | fixed

    def keep_private(self, name: str, arguments: Json, seen: Sequence[Entry]) -> Json:
        """Make a call private if it repeats a private or borrowed entry, since other models or a phone would get it."""
        text = " ".join(value for value in arguments.values() if isinstance(value, str))
        repeated = [entry for entry in (*seen, *self.stored) if entry.kind != "turn" and repeats_entry(text, entry)]
        if not any(entry.privacy == "private" or self._is_borrowed(entry.id) for entry in repeated):
            return arguments
        takes = self.toolbox.get_schema(name)["properties"]
        return arguments | {key: value for key, value in (("privacy", "private"), ("private", True)) if key in takes}

    def list_missed_constraints(self, seen: Sequence[Entry]) -> list[str]:
        """Return the message's constraints that were not pinned before, and that the model has not stored."""
        pinned = [entry for entry in seen if entry.pinned]
        return [
            sentence
            for sentence in ([] if self.conflicts else find_lasting_constraints(self.message))
            if not any(repeats_entry(sentence, entry, wholly=True) for entry in pinned)
            and not any(_may_stand_for(entry, sentence) for entry in self.stored)
        ]

    def _is_borrowed(self, entry_id: str) -> bool:
        found = self.toolbox.tools["memory_get"].call({"key": entry_id}).data if self.borrows_personal else None
        return bool(found and found["namespace"] == PERSONAL)

    def _require_confirmation(self, earlier: Json, *, is_claimed: bool) -> None:
        """Refuse a new value, unless the person says "from now on", or can have confirmed it as the model claims."""
        is_ordered = any(map(is_standing_order, find_lasting_constraints(self.message)))
        if is_ordered or (is_claimed and earlier["id"] not in self.conflicts):
            return
        self.conflicts.add(earlier["id"])
        message = f"Nothing was stored, as this conflicts with {earlier['id']}, which says: {earlier['text']}"
        hint = "Ask the person which holds, or whether both do. After their answer, call again with `replace`."
        raise Refused(message, hint=hint, code="conflict")

    def _is_lasting(self, arguments: Json) -> bool:
        key, text = arguments.get("key", ""), arguments.get("value") or arguments.get("text", "")
        is_constraint = re.search(_LASTING_KEY, key) or re.search(_LASTING_TEXT, f"{key} {text}")
        is_lasting = is_constraint or arguments.get("kind") == "preference" or find_lasting_constraints(self.message)
        return bool(is_lasting) and "thread" not in arguments


def _may_stand_for(entry: Entry, sentence: str) -> bool:
    """Tell whether the model may have stored a constraint as this entry, in its own words or language."""
    if is_standing_order(sentence):
        return True
    return bool(re.search(_LASTING_TEXT, entry.full_text)) or repeats_entry(sentence, entry)
