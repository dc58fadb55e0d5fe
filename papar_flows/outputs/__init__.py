"""What a run leaves: the manifest, publishing, verifying, and stores of generations."""
