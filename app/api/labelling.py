"""Imported labels."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...archive.store.lookup import find_session
from .base import Base

if TYPE_CHECKING:
    from ...schemas.annotations import Label, LabelBatch, LabelSchema


class Labelling(Base):
    def add_label_schema(self, name: str, definition: dict[str, Any] | str | os.PathLike[str]) -> "LabelSchema":
        """Store a JSON Schema, or the one in a file. If it differs from the latest, it is the next version."""
        from ...archive.annotations import labels

        return labels.add_schema(self.root, name, definition if isinstance(definition, dict) else Path(definition))

    def label_schemas(self) -> "list[LabelSchema]":
        """Every version of every label schema."""
        from ...archive.annotations import labels

        return labels.schemas(self.root)

    def import_labels(
        self,
        file: str | os.PathLike[str],
        *,
        schema: str,
        labelled_by: str,
        version: int | None = None,
        method: str | None = None,
    ) -> "LabelBatch":
        """Import a file of labels whole, if every row passes the schema: by default, its latest version."""
        from ...archive.annotations import labels

        with self._index() as db:
            return labels.import_batch(self.root, db, Path(file), schema, version, labelled_by, method)

    def label_batches(self) -> "list[LabelBatch]":
        """Every imported batch, with where it came from."""
        from ...archive.annotations import labels

        return labels.batches(self.root)

    def remove_label_batch(self, batch_id: str) -> "LabelBatch":
        """Remove a batch and its labels."""
        from ...archive.annotations import labels

        return labels.remove_batch(self.root, batch_id)

    def labels(self, session: str | None = None, *, schema: str | None = None) -> "list[Label]":
        """The labels of one session or of all, in the order in which they were imported."""
        from ...archive.annotations import labels

        with self._index() as db:
            return labels.labels(self.root, None if session is None else find_session(db, session), schema)
