"""Cells such as #DIV/0! in an xlsx file, which the workbook library would pass off as empty."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

_MARKED_AS_ERROR = re.compile(rb"""\st=["']e["']""")


def formula_errors(path: Path, sheet: str) -> dict[int, dict[int, str]]:
    """Each error's text, by column and then row, both from 0."""
    with zipfile.ZipFile(path) as archive:
        content = archive.read(_member(archive, sheet))
    errors: dict[int, dict[int, str]] = {}
    if _MARKED_AS_ERROR.search(content):
        for cell in ElementTree.fromstring(content).iterfind(".//{*}c[@t='e']"):
            if address := re.fullmatch("([A-Z]+)([0-9]+)", cell.get("r", "")):
                text = cell.findtext("{*}v") or "#ERROR"
                errors.setdefault(_column_index(address[1]), {})[int(address[2]) - 1] = text
    return errors


def _member(archive: zipfile.ZipFile, sheet: str) -> str:
    """The name within the archive of a sheet's XML."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    ids = {
        entry.get("name"): value
        for entry in sheets
        for key, value in entry.items()
        if key.endswith("}id")
    }
    target = targets[ids[sheet]]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _column_index(letters: str) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1
