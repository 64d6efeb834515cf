"""The three shapes of message that most tools write a dialect of: Anthropic's, OpenAI's and Gemini's.

The modules `anthropic`, `openai` and `gemini` each have the same two functions:

- `blocks(content, scope)` reads prose, thinking, calls, results and attachments. A call's key is its id within
  `scope`. Give the session as the scope, or "" if the ids are unique and a fork copies them.
- `usage(counts, message)` reads the provider's token counts into lanes that do not overlap.

`turns` has what they share: `rows(message)` gives a message's rows, and `usage(...)` takes counts under any names.
"""
