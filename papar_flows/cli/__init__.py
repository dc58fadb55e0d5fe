"""The ``papar`` command: one small module for each subcommand."""
