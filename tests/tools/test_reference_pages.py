import pytest

import reference_pages


def test_the_reference_pages_agree_with_the_code():
    """Writing them also fails if an option or an argument is not explained."""
    for page, text in reference_pages.pages().items():
        assert page.read_text(encoding="utf-8") == text, "Run `make reference-pages`."


def test_an_argument_that_is_not_explained_is_noticed():
    def halve(cells, seed):
        """Halve the cells.

        Args:
            cells: which.
        """

    with pytest.raises(reference_pages.UndocumentedError, match="halve: seed"):
        list(reference_pages.described(halve))
