"""The parts of the desktop application that `slicer-core` lacks, as far as the module touches them."""

import os
import sys
import tempfile
import tomllib
import unittest
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace

import slicer
from packaging.requirements import Requirement
from PySide6 import QtCore, QtGui, QtTest, QtWidgets

from . import pythonqt
from .core import add_slice_views
from .pythonqt import unwrap, wrap


class Application(QtWidgets.QApplication):
    startupCompleted = QtCore.Signal()

    def __init__(self):
        super().__init__(["Slicer", "-platform", "offscreen"])
        self._folder = tempfile.TemporaryDirectory()
        self._settings = QtCore.QSettings(f"{self._folder.name}/Slicer.ini", QtCore.QSettings.IniFormat)

    def userSettings(self):
        return self._settings

    def startupEnvironment(self):
        return QtCore.QProcessEnvironment.systemEnvironment()


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleWidget:
    def __init__(self, parent):
        self.parent, self.layout = parent, parent.layout()

    def setup(self):
        pass


class ScriptedLoadableModuleTest(unittest.TestCase):
    def delayDisplay(self, message):
        slicer.app.processEvents()


class SampleDataLogic:
    @staticmethod
    def sampleDataSourcesByCategory(category):
        return vars(slicer.modules).setdefault("sampleDataSources", {}).setdefault(category, [])

    @classmethod
    def registerCustomSampleDataSource(cls, category, sampleName, uris, fileNames, thumbnailFileName, customDownloader):
        assert len(uris) == len(fileNames)
        source = SimpleNamespace(
            sampleName=sampleName, thumbnailFileName=thumbnailFileName, customDownloader=customDownloader
        )
        cls.sampleDataSourcesByCategory(category).append(source)


def load_pyproject_dependencies(path):
    return [Requirement(text) for text in tomllib.loads(path.read_text(encoding="utf-8"))["project"]["dependencies"]]


def pip_ensure(requirements, constraints=None, requester=None):
    raise AssertionError(f"Tests install nothing, but these are missing: {requirements}")


class Desktop:
    """What a test can do to the application from outside."""

    def __init__(self):
        self._application = Application()
        self.opened = []
        self._browser = _Browser(self.opened)
        QtGui.QDesktopServices.setUrlHandler("file", self._browser, "open")
        self._window = QtWidgets.QMainWindow(objectName="qSlicerMainWindow")
        self._window.resize(440, 900)
        self._window.show()

    @contextmanager
    def starting_up(self):
        """Slicer loads its modules, and may build a panel, before `sys.executable` names its Python."""
        launcher = Path(self._application._folder.name, "PythonSlicer")
        launcher.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
        launcher.chmod(0o755)
        os.environ["PATH"] += f"{os.pathsep}{launcher.parent}"
        python, sys.executable = sys.executable, ""
        try:
            yield
        finally:
            sys.executable = python
        slicer.app.startupCompleted()

    def new_panel_area(self):
        area = QtWidgets.QWidget()
        QtWidgets.QVBoxLayout(area).setContentsMargins(0, 0, 0, 0)
        self._window.setCentralWidget(area)
        return wrap(area)

    def press_keys(self, widget, keys):
        self._application.sendPostedEvents(None, QtCore.QEvent.DeferredDelete)  # a closed dialog would keep the keys
        self._window.activateWindow()
        assert QtTest.QTest.qWaitForWindowActive(self._window)
        QtTest.QTest.keySequence(unwrap(widget), QtGui.QKeySequence(keys))


class _Browser(QtCore.QObject):
    def __init__(self, opened):
        super().__init__()
        self._opened = opened

    @QtCore.Slot(QtCore.QUrl)
    def open(self, url):
        self._opened.append(url.toLocalFile())


def _add_module(name, *members, **named):
    module = sys.modules[name] = ModuleType(name)
    vars(module).update({member.__name__: member for member in members}, **named)
    if name.startswith("slicer."):
        setattr(slicer, name.removeprefix("slicer."), module)


@cache
def start():
    """Make this process look like Slicer, so that the module's entry file can be imported."""
    add_slice_views()
    desktop = Desktop()
    slicer.app = wrap(QtWidgets.QApplication.instance())
    sys.modules["qt"] = pythonqt
    _add_module("slicer.i18n", tr=lambda text: text, translate=lambda context, text: text)
    _add_module("slicer.packaging", load_pyproject_dependencies, pip_ensure)
    _add_module(
        "slicer.ScriptedLoadableModule",
        ScriptedLoadableModule,
        ScriptedLoadableModuleWidget,
        ScriptedLoadableModuleTest,
    )
    _add_module("SampleData", SampleDataLogic)
    return desktop
