"""The gradient-vector-flow snake, which follows a lumen of any shape.

After Sundareswaran et al., "Optimum fuzzy filters for phase contrast MRI segmentation", who take
the field from Xu and Prince.
"""
