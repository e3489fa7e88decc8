"""Plan to Ledger: SimPy decides the order of things, and NumPy does the arithmetic."""
