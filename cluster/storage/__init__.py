"""Indexes and input in S3-compatible object storage."""
