"""Bring clusters into and out of the user's own files."""
