"""MOTChallenge's rows."""

import csv
import re
from pathlib import Path

from codebook.labels.dataset import Mark
from codebook.labels.files import bounds, label_text, lines, reading

UNNAMED = "object"  # the class of rows that give none
MOSTLY_HIDDEN = 0.3  # of the visibility column
# What headers call the first six columns
COLUMNS = (
    "frame",
    ".*id|track|target|object",
    "(bb|bbox)?(x|left|x1|xmin)",
    "(bb|bbox)?(y|top|y1|ymin)",
    "(bb|bbox)?w(idth)?",
    "(bb|bbox)?h(eight)?",
)


def _fields(line: str) -> list[str]:
    """A spreadsheet that writes decimal commas separates with something else."""
    separator = ";" if ";" in line else "\t" if "\t" in line and ",\t" not in line else ","
    if separator == "," and re.search(r'[\d"] +["\d-]', line):
        separator = " "
    return [field.strip() for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _check_header(fields: list[str]) -> None:
    for field, pattern in zip(fields, COLUMNS, strict=False):
        if not re.match(f"({pattern})(id|no|number|px)?$", re.sub(r"[\W_]", "", field.lower())):
            raise ValueError(f"its columns must be frame, id, left, top, width and height, but one is {field!r}")


def read_mot(path: Path) -> dict[int, list[Mark]]:
    """Marks by frame, counted from 1. A row whose flag is 0, or that is mostly hidden, is ignored.

    Rows of eight or nine columns give a class. CVAT lists the classes' names in a labels.txt beside them.
    """
    listing = path.with_name("labels.txt")
    names = label_text(listing).strip().splitlines() if listing.is_file() and listing != path else []
    frames: dict[int, list[Mark]] = {}
    widths, decimal_marks = set(), set()
    for where, line in lines(path):
        with reading(where, "MOT"):
            fields = _fields(line)
            if not frames and len(fields) >= 6 and re.match(r"[^\W\d]", fields[0]):
                _check_header(fields)
                continue
            values = [float(field.replace(",", ".")) for field in fields]
            if not 6 <= len(values) <= 10 or not 1 <= values[0] < 1e9 or values[0] % 1:
                raise ValueError("it needs a frame counted from 1, an id, then left, top, width and height")
            widths.add(len(values))
            decimal_marks.update(re.findall("[.,]", "".join(fields)))
            if len(widths) > 1:
                raise ValueError(
                    f"it has {len(values)} columns, unlike the rows before; a decimal comma may have split one"
                )
            if len(decimal_marks) > 1:
                raise ValueError("numbers have both . and , in them; write them with no separator of thousands")
            x, y, w, h = values[2:6]
            name, visibility = UNNAMED, values[8] if len(values) == 9 else 1
            if len(values) in (8, 9) and values[7] >= 0:
                if values[7] % 1:
                    raise ValueError("its eighth column must be the number of a class")
                name = names[int(values[7]) - 1].strip() if 1 <= values[7] <= len(names) else str(int(values[7]))
            ignored = values[6:7] == [0] or 0 <= visibility < MOSTLY_HIDDEN
            frames.setdefault(int(values[0]), []).append(
                Mark(name, bounds((x - 1, x - 1 + w), (y - 1, y - 1 + h)), ignored)
            )
    return frames
