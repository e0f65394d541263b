"""What a program's tools, hooks, conditions and patterns are given when the chat calls them."""
