"""Many shards as one index: routing, commits, the statistics pre-pass and scatter-gather."""
