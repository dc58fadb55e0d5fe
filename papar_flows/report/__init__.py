"""An output as pictures, and as one page."""
