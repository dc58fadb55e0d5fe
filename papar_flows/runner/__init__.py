"""Starts and watches the ranks, and publishes what they wrote."""
