"""Shards as Ray actors, and indexing as Ray tasks. The only code that imports Ray."""
