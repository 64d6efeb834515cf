"""The three shapes of message that most tools write a dialect of: Anthropic's, OpenAI's and Gemini's."""
