"""The text that a message is searched by."""

from ...schemas import records as r
from ..texts import strings_in
from .fields import Field as Field


def fields_of(blocks: list[r.Block], is_spill: bool = False) -> tuple[str, str, str]:
    """Return the prose, the thinking and the tool text of a message."""
    prose: list[str] = []
    thinking: list[str] = []
    tool: list[str] = []
    for block in blocks:
        if type(block) is r.ToolResult:
            tool.append(block.text)
        elif type(block) is r.ToolCall:
            tool += strings_in(block.input)
        elif type(block) is r.Thinking:
            thinking.append(block.text)
        elif type(block) is r.Attachment:
            prose += strings_in([block.name, block.text])
        elif isinstance(block, r.Text | r.Context):
            (tool if is_spill else prose).append(block.text)
    return "\n".join(prose), "\n".join(thinking), "\n".join(tool)
