"""AutoGen's classic style, in which agents send each other messages and keep a history for each partner.

It has a scheduler of its own, which runs on groupchat's runtime. `scheduler.py` explains how.
"""
