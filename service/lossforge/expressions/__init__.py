"""Arithmetic as data: the functions that formulas may use, and programs made of them. Needs no sympy."""

from lossforge.expressions.functions import FUNCTIONS, Function
from lossforge.expressions.program import Program, Step

__all__ = ["FUNCTIONS", "Function", "Program", "Step"]
