"""The three shapes of message that parsers share."""

import pytest

from threadkeep.archive.sources.shapes import anthropic, gemini, openai, turns
from threadkeep.schemas import records as r

KEY = r.scoped("s", "c1")
PICTURE = r.Attachment(media_type="image/png", data="aGk=")
REPLY = r.Message("s", "m", "assistant", "assistant", [], 5, "model")


def test_each_shape_gives_the_same_reply():
    call = {"name": "sh", "arguments": '{"command": "ls"}'}
    replies = [
        anthropic.blocks(
            [
                {"type": "thinking", "thinking": "Hm."},
                {"type": "redacted_thinking", "data": "xx"},
                {"type": "text", "text": "Look."},
                {"type": "tool_use", "id": "c1", "name": "sh", "input": {"command": "ls"}},
            ],
            "s",
        ),
        openai.blocks(
            {"reasoning_content": "Hm.", "content": "Look.", "tool_calls": [{"id": "c1", "function": call}]}, "s"
        ),
        gemini.blocks(
            [
                {"text": "Hm.", "thought": True},
                "Look.",
                {"functionCall": {"id": "c1", "name": "sh", "args": {"command": "ls"}}},
            ],
            "s",
        ),
    ]
    expected = [r.Thinking("Hm."), r.Text("Look."), r.ToolCall(KEY, "sh", {"command": "ls"}, "ls")]
    assert replies == [expected] * 3


def test_each_shape_gives_a_result_with_its_picture():
    text = {"type": "text", "text": "No."}
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGk="}}
    block = {"type": "tool_result", "tool_use_id": "c1", "content": [text, image], "is_error": True}
    assert anthropic.blocks([block], "s") == [r.ToolResult(KEY, "No.", True), PICTURE]
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}
    message = {"role": "tool", "tool_call_id": "c1", "content": [text, image]}
    assert openai.blocks(message, "s") == [r.ToolResult(KEY, "No."), PICTURE]
    image = {"inlineData": {"mimeType": "image/png", "data": "aGk="}}
    response = {"id": "c1", "response": {"error": "No."}, "parts": [image]}
    assert gemini.blocks({"functionResponse": response}, "s") == [r.ToolResult(KEY, "No.", True), PICTURE]


GEMINI_COUNTS = {
    "promptTokenCount": 100,
    "cachedContentTokenCount": 70,
    "thoughtsTokenCount": 5,
    "totalTokenCount": 120,
}


@pytest.mark.parametrize(
    ("shape", "counts"),
    [
        (anthropic, {"input_tokens": 30, "cache_read_input_tokens": 70, "output_tokens": 20}),
        (openai, {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 70}, "completion_tokens": 20}),
        (gemini, GEMINI_COUNTS | {"candidatesTokenCount": 15}),
        (gemini, GEMINI_COUNTS | {"candidatesTokenCount": 20}),
    ],
)
def test_token_lanes_do_not_overlap(shape, counts):
    (used,) = shape.usage(counts, REPLY, provider="ollama")
    assert (used.input, used.cache_read, used.cache_write, used.output) == (30, 70, 0, 20)
    assert (used.anchor, used.model, used.provider) == ("m", "model", "ollama")
    assert shape.usage(None, REPLY) == []


def test_results_in_the_users_role_are_the_tools():
    result = r.ToolResult(KEY, "Done.")
    tool, person = turns.rows(r.Message("s", "m", "user", "human", [result, PICTURE, r.Text("Thanks.")]))
    assert (tool.author, tool.blocks, tool.glued) == ("tool", [result, PICTURE], True)
    assert (person.author, person.key, person.parent) == ("human", "m", tool.key)
    (harness,) = turns.rows(r.Message("s", "m", "user", "human", [r.Context("It is Monday.")]))
    assert (harness.author, harness.blocks) == ("injected", [r.Text("It is Monday.")])
