"""The immutable files that hold a shard's documents."""
