"""Naming found vessels. A wrong name is worse than none, so each rule declines when unsure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pcflow.segmentation.finding import is_trusted
from pcflow.values import Contours, FloatArray, Scan, polygons
from pcflow.values.anatomy import anatomical_sign, neutral_name

# Words in a series description, matched whole after splitting at punctuation and digits.
DESCRIPTIONS = {
    "AAo": r"aao|asc\w* ?ao(rta)?|ao(rta)? ?asc\w*|aov|lvot|aortic (root|valve)",
    "DAo": r"dao|desc\w* ?ao(rta)?|ao(rta)? ?desc\w*",
    "MPA": r"mpa|rvot|(main|trunk) pulm\w*|pulm\w* (trunk|valve)|truncus pulm\w*",
    "LPA": r"lpa|left (pa|pulm\w* art\w*)",
    "RPA": r"rpa|right (pa|pulm\w* art\w*)",
    "SVC": r"svc|vcs|sup\w* vena cava",
    "IVC": r"ivc|vci|inf\w* vena cava",
}
# These name a vessel only if the description says nothing more exact.
VAGUE_DESCRIPTIONS = {"AAo": r"ao|aorta|aortic", "MPA": r"pa|pulm|pulmonary|pulmonalis"}
QUALIFIERS = r"left|right|l|r|lt|rt|veins?|venous|abd\w*|arch|desc\w*|diaphr\w*|isthmus|coa\w*"
VEINS = ("SVC", "IVC")


@dataclass(frozen=True, eq=False)
class _Vessel:
    """What a vessel is known by. `sign` is that of its net flow, and `centre_mm` is in LPS."""

    centre_mm: FloatArray
    radius_mm: float
    elongation: float
    area_change: float
    sign: int
    forward: float
    net: float
    systolic_share: float

    @property
    def is_artery(self) -> bool:
        return self.systolic_share >= 0.7

    @property
    def could_be_vein(self) -> bool:
        return self.systolic_share < 0.8

    def gap_mm(self, other: "_Vessel") -> float:
        apart_mm = float(np.linalg.norm(self.centre_mm - other.centre_mm))
        return apart_mm - self.radius_mm - other.radius_mm


def _describe(scan: Scan, contours: Contours, curve: FloatArray) -> _Vessel:
    walls_mm = contours.points * scan.spacing_xy_mm
    areas_mm2 = np.abs(polygons.signed_area(walls_mm))
    spokes_mm = (walls_mm - polygons.centroid(walls_mm)[:, None]).reshape(-1, 2)
    shortest, longest = np.linalg.eigvalsh(spokes_mm.T @ spokes_mm)
    sign = 1 if curve @ scan.frame_durations_ms >= 0 else -1
    even = np.interp(
        np.arange(100) / 100 * scan.rr_ms, scan.times_ms, sign * curve, period=scan.rr_ms
    )
    forward = np.maximum(even, 0)
    busiest = np.convolve(np.tile(forward, 2), np.ones(35), "valid").max()
    return _Vessel(
        centre_mm=scan.to_patient(polygons.centroid(contours.points).mean(axis=0)),
        radius_mm=float(np.sqrt(areas_mm2.mean() / np.pi)),
        elongation=float(np.log(longest / shortest)),
        area_change=float(np.log(areas_mm2.max() / areas_mm2.min())),
        sign=sign,
        forward=float(forward.sum()),
        net=float(even.sum()),
        systolic_share=float(busiest / (forward.sum() + 1e-12)),
    )


def name_vessels(
    scan: Scan, found: Sequence[Contours], curves: Sequence[FloatArray]
) -> dict[str, Contours]:
    """Name vessels from their layout, else from the series description, else neutrally.

    `curves` are their flows, unaliased and with the scanner's sign. Named vessels come first.
    """
    vessels = [_describe(scan, *pair) for pair in zip(found, curves, strict=True)]
    described = described_name(scan.identity.description)
    named = _name_by_layout(scan, vessels, described)
    if described is not None and described not in named:
        unnamed = [vessel for vessel in vessels if vessel not in named.values()]
        named |= _name_as_described(scan, unnamed, described)
    # A confirmed sign has the last word.
    named = {n: v for n, v in named.items() if anatomical_sign(scan, n) in (None, v.sign)}
    # The flow of a doubtful contour is no evidence of what it holds.
    named = {n: v for n, v in named.items() if is_trusted(found[vessels.index(v)])}
    others = [vessel for vessel in vessels if vessel not in named.values()]
    named |= {neutral_name(number): vessel for number, vessel in enumerate(others, start=1)}
    return {name: found[vessels.index(vessel)] for name, vessel in named.items()}


def described_name(description: str) -> str | None:
    """The one vessel that a series description says its slice was planned on, if it does."""
    words = " ".join(re.findall(r"[a-z]+", description.lower()))

    def says(pattern: str) -> bool:
        return re.search(rf"\b({pattern})\b", words) is not None

    names = [name for name, pattern in DESCRIPTIONS.items() if says(pattern)]
    if not names and not says(QUALIFIERS):
        names = [name for name, pattern in VAGUE_DESCRIPTIONS.items() if says(pattern)]
    return names[0] if len(names) == 1 else None


def _name_as_described(scan: Scan, vessels: list[_Vessel], name: str) -> dict[str, _Vessel]:
    """The vessel that the slice was planned on: of the right kind, and clearly the main one."""
    fitting = [
        vessel
        for vessel in vessels
        if (not vessel.is_artery if name in VEINS else vessel.is_artery)
        and anatomical_sign(scan, name) in (None, vessel.sign)
    ]
    most = max((vessel.forward for vessel in fitting), default=0)
    # A branch or the descending aorta is not the largest artery in its own slice.
    least = (0.5 if name in ("AAo", "MPA", *VEINS) else 0.15) * most
    rivals = [vessel for vessel in fitting if vessel.forward >= least]
    if len(rivals) > 1:
        # The planned vessel is cut square and lies mid-image; both must single out the same one.
        middle_mm = scan.to_patient((np.array(scan.image_shape[::-1]) - 1) / 2)
        rivals.sort(key=lambda vessel: float(np.linalg.norm(vessel.centre_mm - middle_mm)))
        first = rivals[0]
        is_central = np.linalg.norm(first.centre_mm - middle_mm) < first.radius_mm
        is_roundest = all(first.elongation < other.elongation + 0.1 for other in rivals[1:])
        rivals = [first] if is_central and is_roundest else []
    return {name: rivals[0]} if rivals else {}


def _name_by_layout(
    scan: Scan, vessels: list[_Vessel], described: str | None
) -> dict[str, _Vessel]:
    """Name a transverse chest slice by relative directions, as its sign may be unconfirmed."""
    if abs(scan.placement.normal[2]) < 0.7:
        return {}
    arteries = [vessel for vessel in vessels if vessel.is_artery and vessel.radius_mm >= 3]
    # In either direction, only the main arteries can be the descending aorta.
    arteries = [
        artery
        for artery in arteries
        if all(artery.forward >= 0.4 * o.forward for o in arteries if o.sign == artery.sign)
    ]
    readings = [
        names for artery in arteries if (names := _chest_behind(artery, vessels, described))
    ]
    return readings[0] if len(readings) == 1 else {}


def _chest_behind(
    descending: _Vessel, vessels: list[_Vessel], described: str | None
) -> dict[str, _Vessel]:
    """The names that follow if `descending` is the descending aorta; none if it cannot be."""
    trunks = [
        vessel
        for vessel in vessels
        if vessel.is_artery
        and vessel.sign != descending.sign
        and vessel.forward >= 0.5 * descending.forward
    ]
    if not 1 <= len(trunks) <= 2 or descending.elongation > 0.5:
        return {}
    largest_mm = max(trunk.radius_mm for trunk in trunks)
    supply = max(trunk.forward for trunk in trunks) / descending.forward
    if descending.radius_mm < 0.3 * largest_mm or not 0.85 <= supply <= 10:
        return {}
    veins = [
        vessel
        for vessel in vessels
        if vessel.could_be_vein
        and vessel is not descending
        and vessel.sign == descending.sign
        and vessel.net >= 0.15 * descending.net
        and min(map(vessel.gap_mm, trunks)) < min(largest_mm, vessel.gap_mm(descending))
    ]
    cava = veins[0] if len(veins) == 1 else None

    backwards_mm = descending.centre_mm - np.mean([trunk.centre_mm for trunk in trunks], axis=0)
    is_behind = backwards_mm[1] > max(0.5 * float(np.linalg.norm(backwards_mm)), 1.5 * largest_mm)
    if not is_behind:
        # Arrays may come turned or flipped. Then only the balance of flows is evidence.
        if (
            cava is None
            or len(trunks) > 1
            or abs(descending.net + cava.net - trunks[0].net) > 0.15 * trunks[0].net
        ):
            return {}
        return {"AAo": trunks[0], "DAo": descending, "SVC": cava}

    names = {"DAo": descending} if cava is None else {"DAo": descending, "SVC": cava}
    if len(trunks) == 2:
        return _tell_trunks_apart(trunks, descending, cava) | names
    (trunk,) = trunks
    is_aorta = trunk.elongation < 0.3 and (
        described in (None, "AAo", "DAo", "SVC") if cava is None else described != "MPA"
    )
    return {"AAo": trunk} | names if is_aorta else names


def _tell_trunks_apart(
    trunks: list[_Vessel], descending: _Vessel, cava: _Vessel | None
) -> dict[str, _Vessel]:
    """Which of the two great arteries is the aorta.

    It is the one on the side of the vena cava, in the usual chest, in its mirror image and in
    d-transposition. But a trunk well in front on the other side is either the usual pulmonary
    trunk, cut low, or the aorta of the far rarer l-transposition; there, its traits must not
    disagree. With one trunk straight in front of the other, they must positively agree.
    """
    middle_mm = np.mean([trunk.centre_mm[0] for trunk in trunks])
    leftwards = 1 if cava is None or cava.centre_mm[0] < middle_mm else -1
    aorta, pulmonary = sorted(trunks, key=lambda trunk: leftwards * trunk.centre_mm[0])
    across_mm, back_mm, _ = pulmonary.centre_mm - aorta.centre_mm
    bearing_deg = np.degrees(np.arctan2(back_mm, leftwards * across_mm))
    is_side_known = cava is not None or descending.centre_mm[0] > aorta.centre_mm[0] + 5
    if not (is_side_known and -65 <= bearing_deg <= 80):
        needed = 0.1
    else:
        needed = -0.12 if bearing_deg >= -28 else -0.03
    evidence = _aortic_traits(aorta, descending, cava) - _aortic_traits(pulmonary, descending, cava)
    return {"AAo": aorta, "MPA": pulmonary} if evidence > needed else {}


def _aortic_traits(trunk: _Vessel, descending: _Vessel, cava: _Vessel | None) -> float:
    """Higher for the rounder, stiffer and wider trunk, and one that carries what the body gets."""
    traits = 0.3 * float(np.log(trunk.radius_mm)) - trunk.elongation - trunk.area_change
    if cava is not None:
        # Only a close balance counts: ducts, collaterals and offsets spoil it for either trunk.
        imbalance = abs(trunk.net - descending.net - cava.net) / trunk.forward
        traits += 0.2 * max(0.0, 1 - imbalance / 0.1)
    return traits
