import numpy as np
import pytest

from pcflow.values.algebra import matmul, solve_positive_definite


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "shapes",
    [
        [(3, 4), (4, 5)],
        [(0, 4), (4, 5)],
        [(3, 0), (0, 5)],
        [(5001, 37), (37, 29)],
        [(7, 31), (31, 9001)],
        [(9, 30_001), (30_001, 7)],
        [(25_001,), (25_001,)],
        [(701, 703), (703,)],
        [(701,), (2, 701, 703)],
        [(131, 97), (2, 3, 97, 101), (101, 151)],
        [(2, 1, 131, 97), (3, 97, 101)],
    ],
)
def test_tiles_give_numpys_product(shapes, dtype):
    # Small whole numbers make every sum exact, in any order.
    rng = np.random.default_rng(0)
    factors = [rng.integers(-3, 4, shape).astype(dtype) for shape in shapes]
    expected = factors[0]
    for factor in factors[1:]:
        expected = expected @ factor
    np.testing.assert_array_equal(matmul(*factors), expected, strict=True)


def test_factors_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="mismatch"):
        matmul(np.ones((200, 100)), np.ones((101, 200)))


@pytest.mark.parametrize("shape", [(1,), (169,), (40, 3)])
def test_a_positive_definite_system_is_solved_and_left_as_it_was(shape):
    rng, size = np.random.default_rng(0), shape[0]
    root, right = rng.normal(size=(size, 2 * size)), rng.normal(size=shape)
    matrix = root @ root.T
    triangle = matrix[np.tril_indices(size)]
    np.testing.assert_allclose(matrix @ solve_positive_definite(triangle, right), right, atol=1e-10)
    np.testing.assert_array_equal(triangle, matrix[np.tril_indices(size)])


def test_an_indefinite_system_is_refused():
    with pytest.raises(np.linalg.LinAlgError):
        solve_positive_definite(np.array([1.0, 2.0, 1.0]), np.ones(2))
