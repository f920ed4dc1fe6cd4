"""Linear algebra that stays on the calling thread.

numpy and scipy each bring an OpenBLAS with its own pool of threads. A pool that is woken spins for
a while, and its caller waits for a thread that the other pool or another program keeps off its
core: milliseconds, for microseconds of work. The number of threads is set for the whole process,
which may be Slicer, so work is instead kept to calls that OpenBLAS does not share out.

Use these wherever a size grows with the scan. Plain `@` is for small, fixed sizes.
"""

from functools import reduce

import numpy as np

from pcflow.values.arrays import FloatArray

# OpenBLAS 0.3.27 to 0.3.31 share out real matrix products from about 440,000 multiplications, and
# dot products from 10,001. Complex products have far lower limits.
_MOST_MULTIPLICATIONS = 400_000
_LONGEST_DOT = 10_000


def matmul(*factors: FloatArray) -> FloatArray:
    """`a @ b @ ...` for real arrays, from left to right, in tiles too small to wake a pool."""
    return reduce(_tiled_product, factors)


def _tiled_product(left: FloatArray, right: FloatArray) -> FloatArray:
    if right.ndim == 1:
        return _tiled_product(left, right[:, None])[..., 0]
    if left.ndim == 1:
        return _tiled_product(left[None], right)[..., 0, :]
    (rows, inner), columns = left.shape[-2:], right.shape[-1]
    height, depth, width = _tile_size(rows, inner, columns)
    if (height, depth, width) == (rows, inner, columns) or inner != right.shape[-2]:
        return left @ right
    stack = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    product = np.empty((*stack, rows, columns), np.result_type(left, right))
    for row in range(0, rows, height):
        strip = left[..., row : row + height, :]
        for column in range(0, columns, width):
            band = right[..., column : column + width]
            tile = product[..., row : row + height, column : column + width]
            np.matmul(strip[..., :depth], band[..., :depth, :], out=tile)
            for start in range(depth, inner, depth):
                tile += strip[..., start : start + depth] @ band[..., start : start + depth, :]
    return product


def _tile_size(rows: int, inner: int, columns: int) -> tuple[int, int, int]:
    """Halves the longest side until a tile fits. Cutting the inner one costs a sum, so it waits."""
    # Any product may end in a tile of one row and one column, which is a dot product.
    inner = min(inner, _LONGEST_DOT)
    while rows * inner * columns > _MOST_MULTIPLICATIONS:
        if inner > 8 * max(rows, columns):
            inner = (inner + 1) // 2
        elif rows >= columns:
            rows = (rows + 1) // 2
        else:
            columns = (columns + 1) // 2
    return rows, inner, columns


def solve_positive_definite(lower_triangle: FloatArray, right: FloatArray) -> FloatArray:
    """x in A x = `right`, (n,) or (n, column), given A's entries at `np.tril_indices(n)`.

    LAPACK's Cholesky for packed matrices works one column at a time, which no size makes threaded.
    """
    from scipy.linalg import lapack

    # The lower triangle by rows is LAPACK's upper triangle by columns.
    factor, failure = lapack.dpptrf(len(right), lower_triangle)
    if failure:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    solution: FloatArray = lapack.dpptrs(len(right), factor, right.reshape(len(right), -1))[0]
    return solution.reshape(right.shape)
