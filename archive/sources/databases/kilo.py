"""Kilo's database. Kilo is a fork of OpenCode, with the same tables, so only its name and place tell them apart."""

from dataclasses import replace

from .. import rows
from ..opencode import parser as opencode
from ..places import databases

SOURCE = replace(
    opencode.SOURCE,
    name="kilo-database",
    origin="kilo",
    detect=rows.is_dump_of("kilo-database"),
    folders=databases.kilo,
    database_names=("kilo*.db", "kilo/*.db"),
)
