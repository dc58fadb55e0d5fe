"""Files on a server, through fsspec. ``schemes`` imports a module here only when it is needed."""
