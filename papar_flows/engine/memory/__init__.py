"""How a rank keeps to its budget: batches, and spilling."""
