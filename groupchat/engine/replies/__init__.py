"""The sources of an agent's reply: its reply functions, a person, and its model."""
