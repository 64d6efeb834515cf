"""The ids of the keys that a file uses. Most keys come up twice, and are hashed once."""

from collections.abc import Callable

from ..ids import identifier


class _Ids(dict[str, int]):
    def __init__(self, id_of: Callable[[str], int]) -> None:
        self.id_of = id_of

    def __missing__(self, key: str) -> int:
        number = self.id_of(key)
        self[key] = number
        return number


class Keys:
    """`meet_session` gives a session's id, the first time that its key comes up."""

    def __init__(self, origin: str, meet_session: Callable[[str], int]) -> None:
        self.origin = origin
        self.sessions = _Ids(meet_session)
        self.messages = _Ids(identifier(origin, "message"))
        self.calls = _Ids(identifier(origin, "call"))
        self.usage_id = identifier(origin, "usage")
