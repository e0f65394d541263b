"""The entries of a chat's log, and the files that they carry."""
