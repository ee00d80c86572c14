"""Answer which clustering to trust on unlabelled data. `docs/recommend.md` is the manual."""
