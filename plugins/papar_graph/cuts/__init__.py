"""The policies that place edges."""
