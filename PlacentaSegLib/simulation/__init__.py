"""Simulated pregnancies and scribbles, for training, tests and the demo."""

from .scanner import Protocol, SimulatedScan, scan, simulate
from .scribbles import draw_scribbles
from .subject import Subject
from .traits import Traits

__all__ = ["Protocol", "SimulatedScan", "Subject", "Traits", "draw_scribbles", "scan", "simulate"]
