"""Turns a user's Python function into the steps that the C library compiles or interprets."""
