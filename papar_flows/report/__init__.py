"""One set of figures, shown in the terminal, in an artifact or on a page."""
