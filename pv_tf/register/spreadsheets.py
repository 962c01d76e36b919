"""Writing columns as a CSV file that both programs and spreadsheets read rightly."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from pv_tf.core.files import write_bytes
from pv_tf.core.settings import option
from pv_tf.register.tables import Columns

CsvDialect = Literal["standard", "excel", "semicolon"]
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
# Text that a spreadsheet would turn into a number or a date, such as 01001, 3-12 or 12E3. It holds no quote.
LIKE_A_NUMBER = re.compile(r"[0-9][0-9.,:/ Ee-]{0,200}")


@dataclass(frozen=True, kw_only=True)
class CsvOption:
    csv: CsvDialect = option(
        "standard", "`excel` keeps accents and codes such as 01001 there; `semicolon` also writes ; and decimal commas."
    )


def csv_cell(value: Any, dialect: CsvDialect) -> Any:
    if isinstance(value, str):
        if FORMULA.match(value):
            return f"'{value}"  # or a spreadsheet would run it
        return f'="{value}"' if dialect != "standard" and LIKE_A_NUMBER.fullmatch(value) else value
    if value is None or value != value:
        return ""
    return str(value).replace(".", ",") if dialect == "semicolon" else value


def csv_cells(column: np.ndarray, dialect: CsvDialect) -> list[Any]:
    """Most columns are plain numbers, which need no call for each cell."""
    if column.dtype.kind in "iub":
        return column.tolist()
    if column.dtype.kind == "f" and dialect != "semicolon":
        return [value if value == value else "" for value in column.tolist()]
    return [csv_cell(value, dialect) for value in column.tolist()]


def write_csv(path: Path, columns: Columns, dialect: CsvDialect = "standard") -> None:
    """Excel takes a file for UTF-8 only if it begins with a byte order mark. Programs take that for part of a name."""
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=";" if dialect == "semicolon" else ",")
    writer.writerow(csv_cell(name, "standard") for name in columns)
    cells = (csv_cells(column, dialect) for column in columns.values())
    writer.writerows(zip(*cells, strict=True))
    text = stream.getvalue()
    needs_mark = dialect != "standard" and not text.isascii()
    write_bytes(path, text.encode("utf-8-sig" if needs_mark else "utf-8", errors="replace"))
