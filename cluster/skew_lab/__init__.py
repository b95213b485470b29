"""What do shard-local statistics do to a ranking?"""
