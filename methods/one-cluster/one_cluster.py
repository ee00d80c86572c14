"""Negative control: all cells in one cluster."""

from _kit.contract import Run

if __name__ == "__main__":
    run = Run.read()
    run.write([0] * len(run.cells))
