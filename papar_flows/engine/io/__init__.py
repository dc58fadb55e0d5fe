"""Reading the input, writing the output, and the intermediates between jobs."""
