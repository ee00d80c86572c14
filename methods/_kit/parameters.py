"""Refuse parameters with which a method cannot run, before it trains."""

import math
import sys

from _kit.contract import Run


def require_range(run: Run, *names: str, low: float, high: float = math.inf) -> None:
    for name in names:
        value = run.params[name]
        if not low <= value <= high:
            allowed = f"at least {low}" if high == math.inf else f"between {low} and {high}"
            sys.exit(f"The parameter {name} must be {allowed}, not {value}.")
