"""What names rest on: gene symbols, the marker databases, the Cell Ontology and their vote."""
