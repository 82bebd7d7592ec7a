"""MOTChallenge's rows."""

import csv
import re
from pathlib import Path

from codebook.labels.dataset import Mark
from codebook.labels.files import bounds, label_text, lines, reading

UNNAMED = "object"  # the class of rows that give none
MOSTLY_HIDDEN = 0.3  # of the visibility column
# The columns in MOT's order, and what headers call them. The first six are needed.
COLUMNS = {
    "frame": "frame(id|no|number)?",
    "id": "id|(track|target|object)(id)?",
    "left": "(bb|bbox)?(x|left|x1|xmin)",
    "top": "(bb|bbox)?(y|top|y1|ymin)",
    "width": "(bb|bbox)?w(idth)?",
    "height": "(bb|bbox)?h(eight)?",
    "flag": "flag|conf(idence)?|notignored|active",
    "class": "(class|category|label)(id)?",
    "visibility": "vis(ibility)?",
}


def _fields(line: str) -> list[str]:
    """A spreadsheet that writes decimal commas separates with something else."""
    separator = ";" if ";" in line else "\t" if "\t" in line and ",\t" not in line else ","
    if separator == "," and re.search(r'[\d"] +["\d-]', line):
        separator = " "
    return [field.strip() for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _header(fields: list[str]) -> dict[str, int]:
    """Where each known column is; nothing, if this line is a title or only names the usual first six."""
    titles = [re.sub(r"[\W_]", "", re.sub(r"\(.*\)", "", field.lower())) for field in fields]
    found = {
        name: n
        for name, pattern in COLUMNS.items()
        for n, title in reversed(list(enumerate(titles)))
        if re.fullmatch(pattern, title)
    }
    if len(fields) >= 6 and (lacking := [name for name in list(COLUMNS)[:6] if name not in found]):
        raise ValueError(f"its header needs frame, id, left, top, width and height, and has no {lacking[0]}")
    return {} if len(fields) < 6 or (len(fields) == 6 and found == _usual_columns(6)) else found


def _usual_columns(count: int) -> dict[str, int]:
    """Rows of ten end in a position on the ground, and have no class."""
    if not 6 <= count <= 10:
        raise ValueError("it needs a frame counted from 1, an id, then left, top, width and height")
    return {name: n for n, name in enumerate(list(COLUMNS)[: 7 if count == 10 else count])}


def _class_name(text: str, names: list[str]) -> str:
    if not re.fullmatch(r"-?[\d.,]+", text):
        return text or UNNAMED
    if (number := float(text.replace(",", "."))) % 1:
        raise ValueError("its eighth column must be the number of a class")
    return UNNAMED if number < 0 else names[int(number) - 1].strip() if 1 <= number <= len(names) else str(int(number))


def read_mot(path: Path) -> dict[int, list[Mark]]:
    """Marks by frame, counted from 1. A row whose flag is 0, or that is mostly hidden, is ignored.

    CVAT lists the classes' names in a labels.txt beside the rows.
    """
    listing = path.with_name("labels.txt")
    names = label_text(listing).strip().splitlines() if listing.is_file() and listing != path else []
    frames: dict[int, list[Mark]] = {}
    header: dict[str, int] = {}
    widths, decimal_marks = set(), set()
    for where, line in lines(path):
        with reading(where, "MOT"):
            fields = _fields(line)
            if not frames and not header and not any(re.fullmatch(r"-?[\d.,]+", field) for field in fields[:1]):
                header = _header(fields)
                continue
            row = {name: fields[n] for name, n in (header or _usual_columns(len(fields))).items() if n < len(fields)}
            name = _class_name(row.pop("class", ""), names)
            values = {key: float(text.replace(",", ".")) for key, text in row.items()}
            widths.add(len(fields))
            decimal_marks.update(re.findall("[.,]", "".join(row.values())))
            if len(widths) > 1:
                raise ValueError(
                    f"it has {len(fields)} columns, unlike the rows before; a decimal comma may have split one"
                )
            if len(decimal_marks) > 1:
                raise ValueError("numbers have both . and , in them; write them with no separator of thousands")
            if not 1 <= values["frame"] < 1e9 or values["frame"] % 1:
                raise ValueError("its frame must be counted from 1")
            left, top = values["left"] - 1, values["top"] - 1
            box = bounds((left, left + values["width"]), (top, top + values["height"]))
            ignored = values.get("flag") == 0 or 0 <= values.get("visibility", 1) < MOSTLY_HIDDEN
            frames.setdefault(int(values["frame"]), []).append(Mark(name, box, ignored))
    return frames
