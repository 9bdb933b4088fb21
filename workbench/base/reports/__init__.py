"""Results as blocks of text, tables and charts, which any front end can draw."""
