"""Reading TOML tables into typed structs, with errors that name the table and the key."""

import difflib
from pathlib import Path
from typing import TypeVar

import msgspec

from codebook.errors import InputError

MAX_BYTES = 1 << 20
T = TypeVar("T", bound=msgspec.Struct)


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


def read_text(path: Path, label: str) -> str:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{label}: {error.strerror}") from None
    except ValueError:
        raise InputError(f"{label}: is not UTF-8 text; save it as UTF-8") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"{label}: is over the limit of {MAX_BYTES >> 20} MB")
    return text


def convert(table: object, kind: type[T], title: str) -> T:
    for key in table if isinstance(table, dict) else ():
        if key not in kind.__struct_fields__:
            near = difflib.get_close_matches(key.lower(), kind.__struct_fields__, 1)
            advice = f"did you mean {near[0]!r}?" if near else f"the keys are {', '.join(kind.__struct_fields__)}"
            raise InputError(f"{title}: unknown key {key[:40]!r}; {advice}")
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{title}: {str(error).replace('$.', '').replace('`object`', 'a table')}") from None
