"""Finding the vessels that cross the plane, with no click."""

import numpy as np
from scipy import ndimage

from pcflow.segmentation.methods import DEFAULT_METHOD, segment
from pcflow.segmentation.shape_model import ShapeModel
from pcflow.values import Contours, FloatArray, PCFlowError, Point, Scan, polygons

MOST_ATTEMPTS = 12
MAP_PIXEL_MM = 2.0
# Root-mean-square speed under which a pixel may be still tissue with an offset left in it.
SLOWEST_BLOOD_CM_S = 3.0
# Blood is at least this bright, against the strongest vessel's. Its ghosts are dimmer.
DIMMEST_BLOOD = 0.2
# Shares of the flow map's highest peak: to be tried at all, and to be reported even with a
# doubtful contour, which ghosts and vessels that run along the plane also get.
WEAKEST_PEAK = 0.04
WEAKEST_DOUBTFUL_PEAK = 0.4
# The share of the two largest vessels' blood that another must move to be reported.
SMALLEST_SHARE = 0.09
SMALLEST_DOUBTFUL_SHARE = 0.5


def find_vessels(
    scan: Scan, *, method: str = DEFAULT_METHOD, shape_model: ShapeModel | None = None
) -> list[Contours]:
    """Contours of the vessels that cross the plane, the one that moves most blood first."""
    vessels = _segment_peaks(scan, shape_model)
    if not vessels:
        raise PCFlowError(
            "No vessel with flow through the plane was found. Point at the vessel with a seed."
        )
    moved = np.array([np.abs(c.coverage(scan).sum(scan.velocity)).mean() for c in vessels])
    shares = moved / np.sort(moved)[-2:].mean()
    least = [SMALLEST_SHARE if is_trusted(c) else SMALLEST_DOUBTFUL_SHARE for c in vessels]
    vessels = [vessels[i] for i in np.argsort(-moved) if shares[i] >= least[i]]
    if method == DEFAULT_METHOD:
        return vessels
    clicks = [Point(*polygons.centroid(contours.points).mean(axis=0)) for contours in vessels]
    return [segment(scan, click, method=method, shape_model=shape_model) for click in clicks]


def _segment_peaks(scan: Scan, shape_model: ShapeModel | None) -> list[Contours]:
    """Click on each peak of flow in turn. No two of the contours returned overlap."""
    taken = np.zeros(scan.image_shape, dtype=bool)
    centres: list[FloatArray] = []

    def claim(contours: Contours) -> bool:
        coverage = contours.coverage(scan)
        window, lumen = taken[coverage.rows, coverage.columns], coverage.shares.mean(axis=0)
        holds_another = any(polygons.contains(contours.points[0], point) for point in centres)
        is_free = not holds_another and bool(lumen[window].sum() <= 0.3 * lumen.sum())
        if is_free:
            window |= lumen > 0.2
            centres.append(polygons.centroid(contours.points[0]))
        return is_free

    trusted, doubtful = [], []
    attempts = 0
    for strength, click in _flow_peaks(scan):
        if taken[round(click.y), round(click.x)]:
            continue
        if (attempts := attempts + 1) > MOST_ATTEMPTS:
            break
        try:
            contours = segment(scan, click, shape_model=shape_model)
        except PCFlowError:  # a peak of noise
            continue
        if is_trusted(contours):
            trusted += [contours] if claim(contours) else []
        elif strength >= WEAKEST_DOUBTFUL_PEAK:
            doubtful.append(contours)
    return trusted + [contours for contours in doubtful if claim(contours)]


def is_trusted(contours: Contours) -> bool:
    """Whether the image supports the contours in most frames, as far as their method can say."""
    return contours.confidence is None or bool(np.quantile(contours.confidence, 0.25) >= 0.5)


def _flow_peaks(scan: Scan) -> list[tuple[float, Point]]:
    """Local maxima of coherent, bright flow, each with its share of the first and highest."""
    # Small fields of view hold small vessels, and keep their own pixels.
    block = np.minimum(MAP_PIXEL_MM / np.array(scan.spacing_mm), np.array(scan.image_shape) / 80)
    rows, columns = np.maximum(block, 1).astype(int).tolist()
    frames, height, width = scan.magnitude.shape
    stride = -(-frames // 24)
    part = np.s_[::stride, : height // rows * rows, : width // columns * columns]
    magnitude = scan.magnitude[part].astype(np.float32)
    phase = scan.velocity[part].astype(np.float32) * np.float32(np.pi / scan.venc_cm_s)

    def pooled(images: FloatArray) -> FloatArray:
        summed = sum(images[:, i::rows, j::columns] for i in range(rows) for j in range(columns))
        return np.asarray(ndimage.uniform_filter(summed, (1, 3, 3)))

    real, imaginary = pooled(magnitude * np.cos(phase)), pooled(magnitude * np.sin(phase))
    magnitude, signal = pooled(magnitude), np.hypot(real, imaginary)
    coherence = signal.sum(axis=0) / (magnitude.sum(axis=0) + 1e-12)
    angles = np.arctan2(imaginary, real)
    weights = signal**2 + 1e-12
    speed_cm_s = np.sqrt(np.average(angles**2, axis=0, weights=weights)) * scan.venc_cm_s / np.pi
    flow = np.sqrt(np.mean((signal * angles) ** 2, axis=0))
    flow = ndimage.gaussian_filter(flow * (coherence > 0.8) * (speed_cm_s > SLOWEST_BLOOD_CM_S), 1)

    brightest = magnitude.max(axis=0)
    flow *= brightest >= DIMMEST_BLOOD * brightest.flat[flow.argmax()]

    is_peak = (flow == ndimage.maximum_filter(flow, 5)) & (flow > WEAKEST_PEAK * flow.max())
    peaks = np.argwhere(is_peak)[np.argsort(-flow[is_peak], kind="stable")]
    return [
        (flow[y, x] / flow.max(), Point((x + 0.5) * columns - 0.5, (y + 0.5) * rows - 0.5))
        for y, x in peaks.tolist()
    ]
