"""The pages and figures of a ranking, a comparison and a meta-analysis."""
