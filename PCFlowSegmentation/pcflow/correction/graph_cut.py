"""Phase unwrapping by graph cuts (Bioucas-Dias and Valadao 2007, doi:10.1109/TIP.2006.888351).

Velocities are in VENCs, so one wrap is 2.
"""

from dataclasses import dataclass

import numpy as np

from pcflow.values import BoolArray, FloatArray, IntArray

MAX_WRAPS = 3
# The solver takes whole-number capacities.
COST_RESOLUTION = 200


@dataclass(frozen=True, eq=False)
class Links:
    """Pairs of pixels, by index, whose velocities should be alike, and by how much."""

    first: IntArray
    second: IntArray
    weight: FloatArray


def best_wraps(
    velocity: FloatArray, links: Links, pull: FloatArray, target: FloatArray, groups: IntArray
) -> IntArray:
    """Whole k so that u = velocity + 2k minimises sum(w du^2) + sum(pull (u - target)^2).

    Pixels with the same number in `groups` wrap together, which keeps the graph small. The sum
    is convex, so raising and lowering the best set by one wrap at a time ends at its minimum.
    """
    between = groups[links.first] != groups[links.second]
    links = Links(links.first[between], links.second[between], links.weight[between])
    wraps = np.zeros(len(velocity), int)
    for step in (1, -1, 1):
        for _ in range(MAX_WRAPS):
            raised = _best_set_to_raise(
                step * (velocity + 2 * wraps), links, pull, step * target, groups
            )
            if not raised.any():
                break
            wraps += step * raised
    return wraps


def _best_set_to_raise(
    velocity: FloatArray, links: Links, pull: FloatArray, target: FloatArray, groups: IntArray
) -> BoolArray:
    """The source's side of a minimum cut. Costs are a quarter of the change in the sum."""
    from scipy.sparse import csgraph, csr_array

    count = int(groups.max()) + 1
    source, sink, nodes = count, count + 1, np.arange(count)
    first, second = groups[links.first], groups[links.second]
    step = velocity[links.first] - velocity[links.second]
    # Raising one end of a jump has a negative cost, which only a node's own term can carry.
    moved = links.weight * (step - step.clip(-1, 1))
    own = np.bincount(groups, pull * (1 + velocity - target), count)
    own += np.bincount(first, moved, count) - np.bincount(second, moved, count)
    costs = (
        links.weight * (1 + step.clip(-1, 1)),
        links.weight * (1 - step.clip(-1, 1)),
        np.maximum(-own, 0),
        np.maximum(own, 0),
    )
    tails = np.concatenate([first, second, np.full(count, source), nodes]).astype(np.int32)
    heads = np.concatenate([second, first, nodes, np.full(count, sink)]).astype(np.int32)
    capacities = np.rint(np.concatenate(costs) * COST_RESOLUTION).astype(np.int32)
    graph = csr_array((capacities, (tails, heads)), shape=(count + 2, count + 2))
    spare = graph - csgraph.maximum_flow(graph, source, sink).flow
    reached = np.zeros(count + 2, bool)
    reached[csgraph.breadth_first_order(spare > 0, source, return_predecessors=False)] = True
    return reached[groups]
