"""Sweep a grid of parameters, and choose among its settings without true labels."""
