"""Rank methods with the uncertainty of the ranking, within one benchmark and across several."""
