"""What a Gemini CLI log has said so far, so that a replay can be told from what is new.

The tool writes the model's history again, under new ids, when it masks old tool output (a line for each
message, then the whole list) and when it compresses (the list alone). Only its words tie a copy to its original.
"""

from msgspec import Struct, field

from ...times import from_iso
from .. import common
from . import messages
from .messages import Fields

# The opening context is known by this, because its words change with the date and the folder's files.
CONTEXT_DIGEST = "context"


class Step(Struct, array_like=True):
    """A message on the main path."""

    digest: str  # Of its role and words. Empty where it has no words, as with a call or a result.
    at: int | None
    is_harness: bool
    is_optional: bool  # The tool leaves it out of the model's history when it resumes, which undoes nothing.
    writes: int = 0  # How many lines have had its id.


def step_of(message: Fields) -> Step:
    words = messages.words_of(message).strip()
    is_reply = message.get("type") == "gemini"
    is_harness = not is_reply and messages.is_harness_prompt(words)
    if is_harness and words.startswith(messages.SESSION_CONTEXT):
        digest = CONTEXT_DIGEST
    elif words or messages.has_files(message):
        digest = common.fingerprint(is_reply, words)
    else:
        digest = ""
    looks_like_command = not is_reply and words.startswith(("/", "?"))
    return Step(digest, from_iso(message.get("timestamp")), is_harness, is_optional=is_harness or looks_like_command)


class History(Struct):
    """Messages are named by the ids of their originals."""

    main_path: dict[str, Step] = field(default_factory=dict)  # What the person has seen and not undone.
    context: dict[str, None] = field(default_factory=dict)  # What the model is sent, in its order.
    originals: dict[str, str] = field(default_factory=dict)  # For the id of each copy.
    awaited: list[str] | None = None  # During a replay in lines: what is yet to come, the next one last.

    def last(self) -> str | None:
        return next(reversed(self.main_path), None)

    def add(self, name: str, step: Step, is_sent: bool) -> None:
        self.main_path[name] = step
        common.trim(self.main_path)
        if is_sent:
            self.context[name] = None
            common.trim(self.context)

    def remove(self, name: str) -> None:
        self.main_path.pop(name, None)
        self.context.pop(name, None)

    def rewind_to(self, name: str) -> None:
        """Undo this message and all after it. As in the tool, an unknown id undoes everything."""
        target = self.originals.get(name, name)
        while self.main_path:
            undone, _ = self.main_path.popitem()
            self.context.pop(undone, None)
            if undone == target:
                break

    def opening(self) -> Step | None:
        """Return the first message that the model is sent, with which a replay would start."""
        return self.main_path.get(next(iter(self.context), ""))

    def begin_replay(self) -> None:
        self.awaited = list(reversed(self.context))

    def take_original(self, name: str, step: Step, candidates: list[str]) -> str | None:
        """Find the last candidate with the same words, and remove it and those after it."""
        for index in reversed(range(len(candidates))):
            candidate = self.main_path.get(candidates[index])
            if candidate and candidate.digest == step.digest:
                original = candidates[index]
                del candidates[index:]
                self.originals[name] = original
                common.trim(self.originals)
                return original
        return None

    def undo_unlisted(self, listed: set[str], has_copies: bool) -> list[str]:
        """Take off the main path what a new list leaves out. Returns the messages that now follow another one.

        What comes before the first listed message was only cut from the model's context, and stays.
        """
        steps = self.main_path
        first = next((name for name in steps if name in listed and steps[name].digest != CONTEXT_DIGEST), None)
        is_before_first = first is not None
        self.main_path = {}
        moved = []
        previous_stays = True
        for name, step in steps.items():
            is_before_first = is_before_first and name != first
            if is_before_first or name in listed:
                stays = True
            elif name not in self.context or step.is_optional or (has_copies and not step.digest):
                stays = previous_stays  # The list could not have named it.
            else:
                stays = False
            if stays:
                self.main_path[name] = step
                if not previous_stays:
                    moved.append(name)
            previous_stays = stays
        return moved
