"""The errors that users see as one line, without a traceback."""

from papar_flows.base.errors import ConfigError, InputError, PaparError, suggest

__all__ = ["ConfigError", "InputError", "PaparError", "suggest"]
