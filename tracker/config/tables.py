"""TOML tables into typed structs, with errors that name the table and the key."""

import difflib

import msgspec

from codebook.errors import InputError

MAX_BYTES = 1 << 20


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


def convert[T: msgspec.Struct](table: object, kind: type[T], title: str) -> T:
    for key in table if isinstance(table, dict) else ():
        if key not in kind.__struct_fields__:
            near = difflib.get_close_matches(key.lower(), kind.__struct_fields__, 1)
            advice = f"did you mean {near[0]!r}?" if near else f"the keys are {', '.join(kind.__struct_fields__)}"
            raise InputError(f"{title}: unknown key {key[:40]!r}; {advice}")
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{title}: {str(error).replace('$.', '').replace('`object`', 'a table')}") from None
