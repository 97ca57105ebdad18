"""The measurements as a table node."""

from typing import Any

import slicer
import vtk

from .nodes import Node

TABLE = "table"
COLUMNS = ("Scan", "Measure", "Value", "Note")


def rows(sections: list[dict[str, Any]]) -> list[tuple[str, ...]]:
    found: list[tuple[str, ...]] = []
    for section in sections:
        found += [(section["name"], name, value, note) for _, name, value, note in section["lines"]]
        found += [(section["name"], "Warning", notice["code"], notice["message"]) for notice in section["warnings"]]
        found += [
            (each["name"], "Used in the exam", "yes" if each["used"] else "no", each["reason"])
            for each in section["values"].get("stacks", ())
        ]
    return found


def fill(node: Node, sections: list[dict[str, Any]]) -> None:
    table = vtk.vtkTable()
    cells = rows(sections)
    for index, name in enumerate(COLUMNS):
        column = vtk.vtkStringArray()
        column.SetName(name)
        for row in cells:
            column.InsertNextValue(row[index])
        table.AddColumn(column)
    with slicer.util.NodeModify(node):
        node.SetAndObserveTable(table)
        node.SetUseColumnTitleAsColumnHeader(True)
        node.SetLocked(True)
