"""Other libraries' tree models. Treelite reads their trees, and we read what it leaves out."""
