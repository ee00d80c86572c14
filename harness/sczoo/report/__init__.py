"""The report, and the page kit that other commands write their own pages with."""
