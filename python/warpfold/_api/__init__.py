"""The public functions. Each reads its arguments, and describes one call to `_core`."""
