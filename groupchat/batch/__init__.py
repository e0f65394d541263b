"""Running many chats of one pattern, and the files that they come from and go to."""
