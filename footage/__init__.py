"""Readers for datasets and other footage on disk."""
