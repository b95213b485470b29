"""What a score is: options, statistics and models."""
