import numpy as np


def confidence(wall):
    return np.ones(len(wall.clarity))
