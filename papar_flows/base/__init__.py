"""What every layer needs: errors, names, lazy imports and the host's limits."""
