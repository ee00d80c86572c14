"""From stored runs to biology: expression, markers, the consensus, names, maps and sweeps."""
