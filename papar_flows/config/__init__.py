"""XML files as typed models, each of which remembers its file and line."""
