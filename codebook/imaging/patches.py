"""The sizes that patches, entries and votes share. Lengths are pixels at a window's own scale."""

STRIDE = 8  # from one patch to the next; a cell of the voting image is this wide too
ENTRIES = 256  # in a book: each byte of a patch's code names one entry of its own book
CHANNELS = 8  # of a packed window: a 2x2 block of Y, then U, V and two of padding
GREY = 128  # stands for everything outside the picture
BOX_TERMS = 6  # x, y, log width, log height, and the log of the expected error across and down
BOX_UNIT = 16.0  # what a vote of 1 for x or y moves a box by
