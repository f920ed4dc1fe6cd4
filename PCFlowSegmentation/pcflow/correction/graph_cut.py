"""Phase unwrapping by graph cuts (Bioucas-Dias and Valadao 2007, doi:10.1109/TIP.2006.888351).

Velocities are in VENCs, so one wrap is 2.
"""

from dataclasses import dataclass

import numpy as np

from pcflow.values import BoolArray, FloatArray, IntArray

MAX_MOVES = 8
# The solver takes whole-number capacities.
COST_RESOLUTION = 200


@dataclass(frozen=True, eq=False)
class Links:
    """Pairs, by index, whose velocities should be alike, and how much that matters."""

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
    links, steps = _between_groups(velocity, links, groups)
    pulls, pulled = (
        np.bincount(groups, w).astype(float) for w in (pull, pull * (velocity - target))
    )
    wraps = np.zeros(len(pulls), int)
    sign, idle_moves = 1, 0
    for _ in range(MAX_MOVES):
        now = steps + 2 * (wraps[links.first] - wraps[links.second])
        moved = _best_set_to_raise(links, sign * now, pulls + sign * (pulled + 2 * pulls * wraps))
        wraps += sign * moved
        idle_moves = 0 if moved.any() else idle_moves + 1
        if idle_moves == 2:
            break
        sign = -sign if idle_moves else sign
    return wraps[groups]


def _between_groups(
    velocity: FloatArray, links: Links, groups: IntArray
) -> tuple[Links, FloatArray]:
    """One link for each pair of touching groups, and the mean step in velocity along it."""
    from scipy.sparse import coo_array, csr_array

    between = groups[links.first] != groups[links.second]
    first, second, weight = links.first[between], links.second[between], links.weight[between]
    # As one complex number, a pair's weight and its weighted step are summed together.
    sums = weight * (1 + 1j * (velocity[first] - velocity[second]))
    pairs = coo_array(csr_array((sums, (groups[first], groups[second])), (groups.max() + 1,) * 2))
    return Links(pairs.row, pairs.col, pairs.data.real), pairs.data.imag / pairs.data.real


def _best_set_to_raise(links: Links, steps: FloatArray, own_costs: FloatArray) -> BoolArray:
    """The source's side of a minimum cut. Costs are a quarter of the change in the sum."""
    from scipy.sparse import csgraph, csr_array

    count = len(own_costs)
    source, sink, nodes = count, count + 1, np.arange(count)
    # Raising one end of a jump has a negative cost, which only a node's own term can carry.
    within = steps.clip(-1, 1)
    moved = links.weight * (steps - within)
    own = (
        own_costs + np.bincount(links.first, moved, count) - np.bincount(links.second, moved, count)
    )
    costs = np.concatenate([links.weight * (1 + within), links.weight * (1 - within), -own, own])
    capacities = np.rint(costs * COST_RESOLUTION).astype(np.int32)
    tails = np.concatenate(
        [links.first, links.second, np.full(count, source), nodes], dtype=np.int32
    )
    heads = np.concatenate([links.second, links.first, nodes, np.full(count, sink)], dtype=np.int32)
    used = capacities > 0
    graph = csr_array((capacities[used], (tails[used], heads[used])), (count + 2,) * 2)
    spare = graph - csgraph.maximum_flow(graph, source, sink).flow
    reached = np.zeros(count + 2, bool)
    reached[csgraph.breadth_first_order(spare > 0, source, return_predecessors=False)] = True
    return reached[:count]
