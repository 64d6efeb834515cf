"""The text in a task of Cline, Roo or Kilo: calls written as XML, their results, and the person's words among those."""

import re
from datetime import datetime, timedelta
from typing import Any

from ....schemas import records as r
from ...times import from_datetime, from_iso
from .. import common
from ..common import as_dict, as_text, prose

# These tools only show the model's words to the person, so the argument that has them is read as prose.
SPEAKING_TOOLS = {
    "act_mode_respond": "response",
    "ask_followup_question": "question",
    "attempt_completion": "result",
    "plan_mode_respond": "response",
    "plan_mode_response": "response",
}
_OTHER_TOOLS = (
    "access_mcp_resource|apply_diff|apply_patch|browser_action|codebase_search|condense|delete_file|edit_file"
    "|execute_command|fetch_instructions|generate_image|insert_content|list_code_definition_names|list_files"
    "|load_mcp_documentation|new_rule|new_task|read_file|replace_in_file|report_bug|run_slash_command"
    "|search_and_replace|search_files|summarize_task|switch_mode|update_todo_list|use_mcp_tool|use_skill"
    "|use_subagents|web_fetch|web_search|write_to_file"
)
# A tool's name with no element after it is only spoken of.
_OPENING = rf"<(thinking|(?:{'|'.join(SPEAKING_TOOLS)}|{_OTHER_TOOLS})(?=>\s*<))>"
_RESULT_HEADER = r"(?s)\[(?P<tool>[a-z_]+)(?:\]| .{0,4000}?\]) Result:\s*"
_PROMPT_TAGS = ("task", "user_message", "feedback", "answer")
_HARNESS_START = r"\s*(?:<environment_details>|\[ERROR\]|\[TASK RESUMPTION\]|# (?:task_progress|TODO LIST|Todo List))"
# How a result starts if the person answered the call with words of their own.
_FEEDBACK_START = r"The user (?:denied|approved|provided|has provided)|Command is still running"
_ERROR_START = r'The tool execution failed|Error executing |\{"status":"error"|<error_details>|Error: '
_REFUSAL_START = r'The user denied this operation|\{"status":"denied"'
_EXIT_CODE = r"(?:Exit code:|\(exit code|failed with exit code) (-?\d{1,10})"
_US_TIME = r"# Current Time\n(\d+/\d+/\d{4}, \d+:\d\d:\d\d)\s([AP])M \(\S+, UTC([+-]\d\d?):(\d\d)\)"


def reply_blocks(text: str) -> list[r.Block]:
    """Split a reply into prose, thinking and calls. A call's key is left empty."""
    blocks: list[r.Block] = []
    opening = re.compile(_OPENING)
    never_closed = set()
    at = 0
    for found in opening.finditer(text):
        name = found[1]
        if found.start() < at or name in never_closed:
            continue
        closing = f"</{name}>"
        end = text.find(closing, found.end())
        if end < 0:
            never_closed.add(name)
            continue
        blocks += prose(text[at : found.start()].strip())
        inside = text[found.end() : end]
        if name == "thinking":
            blocks.append(r.Thinking(inside.strip()))
        else:
            blocks += call_blocks("", name, _arguments(inside))
        at = end + len(closing)
    return blocks + prose(text[at:].strip())


def _arguments(xml: str) -> dict[str, Any]:
    """Read a call's elements. They are not escaped, so no XML parser would take them."""
    arguments: dict[str, Any] = {}
    opening = re.compile(r"\s*<(\w+)>")
    at = 0
    while found := opening.match(xml, at):
        name = found[1]
        value, closing, _ = xml[found.end() :].rpartition(f"</{name}>")
        if not closing:
            break
        arguments[name] = value.strip("\n")
        at = found.end() + len(value) + len(closing)
    return arguments or {"input": xml.strip()}


def call_blocks(key: str, name: str, arguments: Any) -> list[r.Block]:
    """Make a call, or prose if the tool only speaks."""
    if name in SPEAKING_TOOLS:
        return prose(as_dict(arguments).get(SPEAKING_TOOLS[name]) or arguments)
    call = common.tool_call(key, name, arguments)
    # Roo's tools may take several files, each with its own arguments.
    listed = as_text(as_dict(arguments).get("args"))
    files = re.findall(r"(?s)<path>([^<]+)</path>(.*?)(?:</file>|\Z)", listed)
    if name == "apply_diff" and files:
        call.input = {"edits": [{"path": path, "diff": diff} for path, diff in files]}
    paths = [path for path, _ in files]
    paths += [common.path_in(file) for file in common.as_list(as_dict(arguments).get("files"))]
    call.path = call.path or common.as_name(as_dict(arguments).get("absolutePath"))
    if len(paths) == 1:
        call.path = call.path or paths[0]
    return [call]


def split_result(text: str) -> tuple[str, str] | None:
    """If the text is the result of a call that was written as XML, return the tool and the output."""
    header = re.match(_RESULT_HEADER, text)
    return (header["tool"], text[header.end() :]) if header else None


def result(key: str, tool: str, text: str, is_error: bool) -> r.ToolResult:
    refused = re.match(_REFUSAL_START, text) is not None
    exit_code = None
    if tool == "execute_command":  # The status comes before the command's own output.
        found = re.search(_EXIT_CODE, text[:1000].partition("Output:")[0])
        exit_code = int(found[1]) if found else None
    failed = is_error or refused or bool(exit_code) or re.match(_ERROR_START, text) is not None
    is_known = failed or tool != "execute_command" or exit_code is not None
    return r.ToolResult(key, text, failed if is_known else None, exit_code, refused)


def feedback_in(output: str) -> list[r.Block]:
    """Return what the person said when they approved or refused a call."""
    if output.startswith('{"status":'):
        first_line, _, _ = output.partition("\n")
        return prose(as_dict(common.json_or_text(first_line)).get("feedback"))
    if re.match(_FEEDBACK_START, output):
        return [block for block in common.inside(output, "feedback") or [] if isinstance(block, r.Text)]
    return []


def prompt_blocks(text: str, may_be_bare: bool) -> list[r.Block]:
    """Split text in the user's role into the person's words and the harness's.

    `may_be_bare` says that text with no element around it is the person's.
    """
    if not text.strip():
        return []
    # A file that the person named follows their words, and may have such elements too.
    own_part = re.split(r"<(?:environment_details>|file_content |folder_content )", text, maxsplit=1)[0]
    places = {own_part.find(f"<{tag}>"): tag for tag in _PROMPT_TAGS if f"<{tag}>" in own_part}
    if places:
        blocks = common.inside(own_part, places[min(places)]) or []
        rest = text[len(own_part) :]
        return [*blocks, r.Context(rest)] if rest else blocks
    if may_be_bare and not re.match(_HARNESS_START, text):
        return prose(text)
    return [r.Context(text)]


def details_in(text: str) -> str:
    """Return the description of the editor's state that the harness adds to each request."""
    _, opening, details = text.rpartition("<environment_details>")
    return details if opening else ""


def folder_in(details: str) -> str | None:
    found = re.search(r"# Current Work(?:ing|space) Directory \((?!Primary: )(.+)\) Files", details)
    return found[1] if found else None


def model_in(details: str) -> str | None:
    found = re.search(r"<model>([^<]+)</model>", details)
    return found[1] if found else None


def time_in(details: str) -> int | None:
    """Read the time of a request. Cline writes it in the user's locale, of which only the American one is read."""
    iso = re.search(r"Current time in ISO 8601 UTC format: (\S+)", details)
    if iso:
        return from_iso(iso[1])
    found = re.search(_US_TIME, details)
    if found is None:
        return None
    written, half, zone_hours, zone_minutes = found.groups()
    try:
        local = datetime.strptime(written, "%m/%d/%Y, %I:%M:%S")
    except ValueError:
        return None
    if half == "P":
        local += timedelta(hours=12)
    offset = timedelta(hours=abs(int(zone_hours)), minutes=int(zone_minutes))
    return from_datetime(local + offset if zone_hours.startswith("-") else local - offset)
