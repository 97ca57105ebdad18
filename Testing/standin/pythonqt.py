"""Slicer's `qt` module over PySide6, as strict as PythonQt.

Properties are attributes and cannot be called, unknown attributes cannot be set, constructors take no keywords, enums
are integers, and signals are connected by their C++ signature. Unlike in PythonQt, a misspelt signal raises.
"""

import inspect
from enum import Enum

from PySide6 import QtCore, QtGui, QtWidgets


class Number(int):
    """An enum's value."""

    def __new__(cls, member):
        number = super().__new__(cls, member.value)
        number.member = member
        return number


def wrap(value):
    if isinstance(value, Enum):
        return Number(value)
    if isinstance(value, list):
        return [wrap(item) for item in value]
    if isinstance(value, QtCore.QObject) or type(value).__module__.startswith("PySide6"):
        return Instance(value)
    return value


def unwrap(value):
    if isinstance(value, Number):
        return value.member
    return value._target if isinstance(value, Instance) else value


def _exposed(member):
    if isinstance(member, QtCore.SignalInstance):
        return member.emit  # in PythonQt, calling a signal emits it
    if isinstance(member, Enum) or not callable(member):
        return wrap(member)

    def call(*arguments, **keywords):
        if keywords:
            raise ValueError(f"PythonQt takes no keyword arguments: {keywords}")
        return wrap(member(*map(unwrap, arguments)))

    return call


def _with_fitting_arguments(slot):
    """PythonQt drops the arguments that a slot has no room for."""
    parameters = inspect.signature(slot).parameters.values()
    room = None if any(each.kind is each.VAR_POSITIONAL for each in parameters) else len(parameters)
    return lambda *arguments: slot(*map(wrap, arguments[:room]))


class Instance:
    def __init__(self, target):
        object.__setattr__(self, "_target", target)

    def _property(self, name):
        if not isinstance(self._target, QtCore.QObject) or name == "singleShot":  # QTimer's static method hides it
            return None
        meta = self._target.metaObject()
        index = meta.indexOfProperty(name)
        if index < 0 and name == "name":
            index = meta.indexOfProperty("objectName")
        return meta.property(index) if index >= 0 else None

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        name = "exec" if name == "exec_" else name
        found = self._property(name)
        return wrap(self._target.property(found.name())) if found else _exposed(getattr(self._target, name))

    def __setattr__(self, name, value):
        found = self._property(name)
        if not (found and found.isWritable()):
            raise AttributeError(f"{type(self._target).__name__} has no writable property '{name}'")
        expected = {"bool": int, "int": int, "QString": str}.get(found.typeName(), object)
        if not isinstance(value, expected) or not self._target.setProperty(found.name(), unwrap(value)):
            raise AttributeError(f"Property '{name}' of type {found.typeName()} does not take {value!r}")

    def connect(self, signature, slot):
        # PySide cannot name a VTK class in a signature.
        known = signature.replace("vtkMRMLNode*", "PyObject")
        if self._target.metaObject().indexOfSignal(known) < 0:
            raise ValueError(f"{type(self._target).__name__} has no signal {signature}")
        QtCore.QObject.connect(self._target, QtCore.SIGNAL(known), _with_fitting_arguments(slot))

    def __eq__(self, other):
        return self._target == unwrap(other)

    def __hash__(self):
        return id(self._target)


class Class:
    def __init__(self, target):
        self._class = target

    def __call__(self, *arguments, **keywords):
        return _exposed(self._class)(*arguments, **keywords)

    def __getattr__(self, name):
        return _exposed(getattr(self._class, name))


def __getattr__(name):
    if name == "QUiLoader":
        from .widgets import Loader

        return Class(Loader)
    for module in (QtCore, QtGui, QtWidgets):
        if name.startswith("Q") and hasattr(module, name):
            return Class(getattr(module, name))
    raise AttributeError(name)
