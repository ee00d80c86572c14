"""Check a machine or a method, and say how to mend it."""
