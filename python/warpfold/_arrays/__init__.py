"""Reads and makes the arrays of each library, and names their item types."""
