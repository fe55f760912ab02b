"""Reads a workbook as text: each sheet as CSV, with the values that its formulas last gave."""

import csv
import io
from datetime import datetime, time

lazy from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum


def text_of(content: bytes) -> str:
    workbook, output = CalamineWorkbook.from_filelike(io.BytesIO(content)), io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    for about in workbook.sheets_metadata:
        if about.typ != SheetTypeEnum.WorkSheet:
            continue
        sheet = workbook.get_sheet_by_name(about.name)
        hidden = "" if about.visible == SheetVisibleEnum.Visible else ", hidden"
        span = "empty"
        if sheet.start and sheet.end:
            span = f"{_address(*sheet.start)}:{_address(*sheet.end)}"
        output.write(f"[Sheet {about.name}, {span}{hidden}]\n")
        for row in sheet.to_python(preserve_errors=True):
            cells = [cell.value if isinstance(cell, CellError) else _text(cell) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            writer.writerow(cells)
    return output.getvalue()


def _address(row: int, column: int) -> str:
    letters = ""
    while column >= 0:
        column, letter = column // 26 - 1, column % 26
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{row + 1}"


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel keeps 15 digits, so 0.1 + 0.2 shows as 0.3
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)
