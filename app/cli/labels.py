"""Commands for imported labels."""

import json
from typing import Any

import click

from .common import command, counted, json_option, local_time, open_archive, print_items, print_outcome
from .wording import short_id


@command(cls=click.Group)
def labels() -> None:
    """Import labels for sessions and messages, checked against a schema."""


@command("schema", parent=labels)
@click.argument("name")
@click.argument("file", type=click.Path())
@json_option
def add_schema(name: str, file: str, as_json: bool) -> None:
    """Store the JSON Schema in FILE. If it differs from the latest of this name, it is the next
    version.
    """
    schema = open_archive().add_label_schema(name, file)
    print_outcome(schema, as_json, f"{schema.name} is at version {schema.version}.")


@command("schemas", parent=labels)
@json_option
def list_schemas(as_json: bool) -> None:
    """List every version of every schema."""
    print_items(
        open_archive().label_schemas(),
        as_json,
        {
            "name": lambda schema: schema.name,
            "version": lambda schema: schema.version,
            "fields": lambda schema: ", ".join(schema.definition.get("properties", ())),
        },
    )


@command("import", parent=labels)
@click.argument("file", type=click.Path())
@click.option("--schema", required=True, metavar="NAME")
@click.option(
    "--version",
    type=click.IntRange(1),
    help="The schema's version. By default the latest.",
)
@click.option(
    "--by",
    "labelled_by",
    required=True,
    metavar="WHO",
    help="The person or model that made the labels.",
)
@click.option("--method", metavar="TEXT", help="How they were made, such as a prompt's name.")
@json_option
def import_labels(file: str, as_json: bool, **options: Any) -> None:
    """Import JSON Lines, a JSON array or CSV: all of it, or if any row is wrong, none.

    A row has a session_id, perhaps a message_id, and the fields of the schema.
    """
    batch = open_archive().import_labels(file, **options)
    size = counted(batch.size, "label")
    schema = f"{batch.schema_name} version {batch.schema_version}"
    print_outcome(batch, as_json, f"Batch {short_id(batch.batch_id)} has {size} of {schema}.")


@command("batches", parent=labels)
@json_option
def list_batches(as_json: bool) -> None:
    """List the imported batches, with where each came from."""
    print_items(
        open_archive().label_batches(),
        as_json,
        {
            "batch": lambda batch: short_id(batch.batch_id),
            "schema": lambda batch: batch.schema_name,
            "version": lambda batch: batch.schema_version,
            "labels": lambda batch: batch.size,
            "by": lambda batch: batch.labelled_by,
            "method": lambda batch: batch.method,
            "imported": lambda batch: local_time(batch.imported_at),
            "file": lambda batch: batch.file,
        },
    )


@command("list", parent=labels)
@click.argument("session", required=False)
@click.option("--schema", metavar="NAME")
@json_option
def list_labels(session: str | None, schema: str | None, as_json: bool) -> None:
    """List the labels of one session, or of all."""
    print_items(
        open_archive().labels(session, schema=schema),
        as_json,
        {
            "session": lambda label: short_id(label.session_id),
            "message": lambda label: short_id(label.message_id),
            "schema": lambda label: label.schema_name,
            "version": lambda label: label.schema_version,
            "by": lambda label: label.labelled_by,
            "value": lambda label: json.dumps(label.value, ensure_ascii=False),
        },
    )


@command("remove", parent=labels)
@click.argument("batch")
@json_option
def remove_batch(batch: str, as_json: bool) -> None:
    """Remove a batch and its labels."""
    removed = open_archive().remove_label_batch(batch)
    print_outcome(removed, as_json, f"Removed {counted(removed.size, 'label')}.")
