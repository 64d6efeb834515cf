"""Exports, context packs and secrets."""

from functools import cached_property
from typing import TYPE_CHECKING, TypeVar, Unpack

from threadkeep.api.base import Base
from threadkeep.archive.reading.filters import Filters
from threadkeep.archive.store import derived

if TYPE_CHECKING:
    from threadkeep.archive.sharing.secrets import KnownSecrets
    from threadkeep.schemas.sharing import SecretsInSession

T = TypeVar("T")


class Sharing(Base):
    def mask(self, value: T) -> T:
        """A copy of a text, a result, or a list or mapping of them, with its secrets replaced."""
        return self._known_secrets.masker().value(value)

    def secrets(self, **filters: Unpack[Filters]) -> "list[SecretsInSession]":
        """The sessions that hold keys, tokens or passwords. The secrets themselves are not given."""
        from threadkeep.archive.sharing.secrets import sessions_with_secrets

        return self.mask(sessions_with_secrets(derived.current(self.root), filters))

    @cached_property
    def _known_secrets(self) -> "KnownSecrets":
        from threadkeep.archive.sharing.secrets import KnownSecrets

        return KnownSecrets(self.root)
