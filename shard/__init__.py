"""One shard: analysis, segments, local statistics, scoring models and kernels."""
