from dataclasses import replace

import pytest

import pcflow
from pcflow.simulation import simulate, tube_case

CLICK = pcflow.Point(60, 50)
AREA_CM2 = 3.1416 * 1.3**2


@pytest.fixture(scope="module")
def spoilt():
    """70 ml a beat, with an offset of 2 cm/s and a peak over the VENC."""
    return simulate(replace(tube_case(70), offset_cm_s=2, venc_cm_s=70))


def test_the_defaults_undo_offset_and_aliasing(spoilt):
    result = pcflow.analyze(spoilt.scan, {"Tube": CLICK})
    vessel = result.vessels["Tube"]
    assert vessel.flow.net_ml == pytest.approx(70, rel=0.02)
    assert vessel.offset_cm_s == pytest.approx(2, abs=0.1)
    assert vessel.unwrapped_pixels > 0
    assert vessel.uncorrected_net_ml < 50
    assert result.scan is spoilt.scan


def test_each_correction_can_be_switched_off(spoilt):
    def net_ml(**settings):
        return (
            pcflow.analyze(spoilt.scan, {"Tube": contours}, **settings).vessels["Tube"].flow.net_ml
        )

    contours = spoilt.truth["Tube"].contours
    assert net_ml(correct_offset=False) - net_ml() == pytest.approx(2 * AREA_CM2, abs=0.5)
    assert (
        net_ml(correct_offset=False, unwrap=False) == pcflow.measure(spoilt.scan, contours).net_ml
    )


def test_finished_contours_are_measured_as_they_are(spoilt):
    contours = spoilt.truth["Tube"].contours
    assert pcflow.analyze(spoilt.scan, {"Tube": contours}).vessels["Tube"].contours is contours


def test_a_flip_reverses_corrected_and_uncorrected_volumes(spoilt):
    plain, flipped = (
        pcflow.analyze(spoilt.scan, {"Tube": CLICK}, flip=flip).vessels["Tube"]
        for flip in ((), ["Tube"])
    )
    assert flipped.flow.net_ml == -plain.flow.net_ml
    assert flipped.uncorrected_net_ml == -plain.uncorrected_net_ml


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"seeds": CLICK}, "by vessel name"),
        ({"seeds": {}}, "by vessel name"),
        ({"seeds": {" ": CLICK}}, "needs a name"),
        ({"seeds": {"Tube": CLICK}, "flip": ["tube"]}, "no vessel 'tube'"),
        ({"seeds": {"Tube": pcflow.Point(500, 0)}}, "Tube: The seed"),
    ],
)
def test_mistakes_are_named(spoilt, arguments, cause):
    with pytest.raises(pcflow.PCFlowError, match=cause):
        pcflow.analyze(spoilt.scan, **arguments)
