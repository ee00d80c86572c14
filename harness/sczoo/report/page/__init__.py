"""What any page is made of: blocks, charts and tables, and the HTML that holds them."""
