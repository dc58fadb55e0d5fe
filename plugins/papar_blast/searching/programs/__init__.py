"""The search programs that come with PaPar Flows."""
