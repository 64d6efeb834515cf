"""What is worked out from whole sessions: profiles, edits, references and prices."""
