"""From a workflow, its arguments and the plugins to a plan."""
