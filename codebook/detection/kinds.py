"""Votes for which kind of its class an object is, such as a car, a bus or a truck."""

from typing import NamedTuple

import numpy as np

from codebook.arrays import Array, Box, Weights
from codebook.detection.descriptor import Window
from codebook.imaging.patches import SIGNS, STRIDE


class KindVotes(NamedTuple):
    votes: Weights  # [row, column, bit, kind], by the voter's position round the centre
    biases: Weights  # [kind]

    def probabilities(self, window: Window, box: Box) -> Array:
        """Of each kind, for the object in a box of this window."""
        (tall, wide), (rows, columns), (left, top, step) = (
            self.votes.shape[:2],
            window.codes.shape[:2],
            window.placement,
        )
        column = min(max(int((box[0] + box[2] / 2 - left) / step / STRIDE), 0), columns - 1)
        row = min(max(int((box[1] + box[3] / 2 - top) / step / STRIDE), 0), rows - 1)
        signs = np.zeros((rows + tall - 1, columns + wide - 1, self.votes.shape[2]), np.float32)
        signs[tall // 2 :, wide // 2 :][:rows, :columns] = SIGNS[window.codes].reshape(rows, columns, -1)
        voters = signs[row : row + tall, column : column + wide]
        log_odds = voters.ravel() @ self.votes.reshape(voters.size, -1) + self.biases
        odds = np.exp(log_odds - log_odds.max())
        return np.asarray(odds / odds.sum())
