"""What only reproduces a paper: the figures and the checklist of scCluBench."""
