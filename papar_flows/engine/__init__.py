"""What runs inside the ranks."""
