"""Chats inside a chat, which may run side by side, and the merge of their contexts."""
