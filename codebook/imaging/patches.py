"""The sizes that patches, entries and votes share. Lengths are pixels at a window's own scale."""

import numpy as np

from codebook.arrays import Array, Codes
from codebook.jit import kernel

STRIDE = 8  # from one patch to the next; a cell of the voting image is this wide too
ENTRIES = 256  # in a book: each byte of a patch's code names one entry of its own book
CHANNELS = 8  # of a packed window: a 2x2 block of Y, then U, V and two of padding
GREY = 128  # stands for everything outside the picture
BOX_TERMS = 6  # x, y, log width, log height, and the log of the expected error across and down
BOX_UNIT = 16.0  # what a vote of 1 for x or y moves a box by
# What each bit of each entry stands for.
SIGNS = np.unpackbits(np.arange(ENTRIES, dtype=np.uint8)[:, None], 1, bitorder="little") * np.float32(2) - 1


@kernel
def unpack_signs(codes: Codes, signs: Array, margin: int) -> None:
    """Write one window's bits as +1 and -1, leaving `margin` cells on the left of each row."""
    for row in range(len(codes)):
        entries, line = codes[row].ravel(), signs[row, margin * 8 * codes.shape[2] :]
        for n in range(len(entries)):
            for bit in range(8):
                line[8 * n + bit] = SIGNS[entries[n], bit]
