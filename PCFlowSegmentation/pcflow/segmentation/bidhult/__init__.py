"""Snakes with rigid tracking and shape constraints, and their comparator with a curvature force.

After Bidhult et al., "A new vessel segmentation algorithm for robust blood flow quantification
from two-dimensional phase-contrast magnetic resonance images". Each step of the paper is one
module here, and `snakes` puts them in order.
"""
