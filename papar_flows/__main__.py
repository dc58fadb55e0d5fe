"""``python -m papar_flows`` is the ``papar`` command."""

from papar_flows.cli.main import main

main()
