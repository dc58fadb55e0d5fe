"""Sorting and totals across the ranks."""
