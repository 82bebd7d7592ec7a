"""Names for the arrays that pass between modules. Each comment gives the axes, in order."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]  # for a module's own arrays, which it explains itself

Box = Array  # left, top, width, height, in pixels counted from 0
Boxes = Array  # [box, side]
Scores = Array  # [box], each from 0 to 1
Errors = Array  # [box, axis]: how far its edges are expected to be off, across and down, in its own heights
Flags = Array  # [item] of booleans
Indices = Array  # [item] of positions in another array
Vector = Array  # x, y
Points = Array  # [point, axis]

Image = Array  # [row, column, channel] of bytes: blue, green, red
Plane = Array  # [row, column] of bytes: one of Y, U and V
Thumbnail = Array  # [row, column] of brightness, for a whole picture

Placement = Array  # of a window in a picture: left, top, and how many of the picture's pixels one of its own spans
Placements = Array  # [window, term]
Pixels = Array  # [window, row / 2, column / 2, channel] of bytes; see `patches.CHANNELS`
Codes = Array  # [row, column, book] of bytes, each naming one entry; for several windows, [window] comes first
Words = Array  # [patch, word]: the same codes in 64-bit words
VoteImages = Array  # [window, row, column]: the log-odds that an object is centred in each cell
Weights = Array  # learned numbers, whose axes are given where they are held
