"""CSV, TSV and plain lines, as people and spreadsheets save them."""
