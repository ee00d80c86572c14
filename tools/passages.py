"""Put generated text into its place in a page of the manual."""

import re


def with_table(page: str, table: str) -> str:
    """Put the table in the place of the one that has the same headings."""
    headings = table.partition("\n")[0]
    text, found = re.subn(
        rf"^{re.escape(headings)}\n(?:\|.*\n)*", lambda _: table, page, flags=re.M
    )
    if found != 1:
        raise ValueError(f"The page has {found} tables with the headings {headings}")
    return text


def with_passage(page: str, name: str, text: str) -> str:
    """Put the text between `<!-- NAME -->` and `<!-- end -->`, if the page has them."""
    pattern = rf"(^<!-- {re.escape(name)} -->\n).*?(^<!-- end -->$)"
    return re.sub(pattern, lambda found: f"{found[1]}{text}{found[2]}", page, flags=re.M | re.S)
