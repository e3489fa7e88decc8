"""Results as a person reads them: in a terminal, on a page or in a spreadsheet."""
