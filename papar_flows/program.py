"""What a program from ``papar generate`` imports."""

from papar_flows.codegen.runtime import Data as Data
from papar_flows.codegen.runtime import Program

__all__ = ["Program"]
