"""Small helpers that know nothing about chats."""
