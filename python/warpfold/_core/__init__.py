"""A call between its description and the C library: its folds, views and outputs, and the cache of bound plans."""
