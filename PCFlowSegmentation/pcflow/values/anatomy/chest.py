"""The chest: its great vessels, what they add up to, and how they lie in a transverse slice."""

import numpy as np

from pcflow.values.anatomy.region import Region, Site, Traits
from pcflow.values.arrays import FloatArray

# fmt: off
SITES = {
    "AAo": Site("ascending aorta", "systemic artery", (0, 0, 1), "#1fb84c", "SCT.AscendingAorta",
        r"aao|asc\w* ?ao(rta)?|ao(rta)? ?asc\w*|aov|lvot|aortic (root|valve)", "ao|aorta|aortic"),
    "DAo": Site("descending aorta", "systemic artery", (0, 0, -1), "#e64fd6",
        "SCT.StructureOfDescendingThoracicAorta", r"dao|desc\w* ?ao(rta)?|ao(rta)? ?desc\w*",
        is_minor=True),
    "MPA": Site("main pulmonary artery", "pulmonary artery", (0, 0.7, 0.7), "#f0a000",
        "SCT.PulmonaryTrunk", r"mpa|rvot|(main|trunk|truncus) pulm\w*|pulm\w* (trunk|valve)",
        "pa|pulm|pulmonary|pulmonalis"),
    "LPA": Site("left pulmonary artery", "pulmonary artery", (0.6, 0.8, 0), "#9b7bff",
        "SCT.LeftPulmonaryArtery", r"lpa|left (pa|pulm\w* art\w*)", is_minor=True),
    "RPA": Site("right pulmonary artery", "pulmonary artery", (-1, 0, 0), "#a8b400",
        "SCT.RightPulmonaryArtery", r"rpa|right (pa|pulm\w* art\w*)", is_minor=True),
    "SVC": Site("superior vena cava", "vein", (0, 0, -1), "#12b5cb", "SCT.SuperiorVenaCava",
        r"svc|vcs|sup\w* vena cava"),
    "IVC": Site("inferior vena cava", "vein", (0, 0, 1), "#ff7a6b", "SCT.InferiorVenaCava",
        r"ivc|vci|inf\w* vena cava"),
}
# fmt: on
SUMS = {
    "pulmonary": ("MPA",),
    "systemic": ("AAo",),
    "right lung": ("RPA",),
    "both lungs": ("RPA", "LPA"),
    "caval": ("SVC", "IVC"),
}
QUALIFIERS = r"left|right|l|r|lt|rt|veins?|venous|abd\w*|arch|desc\w*|diaphr\w*|isthmus|coa\w*"


def _name_by_layout(
    normal: FloatArray, vessels: list[Traits], described: str | None
) -> dict[str, Traits]:
    """Name a transverse chest slice by relative directions, as its sign may be unconfirmed."""
    if abs(normal[2]) < 0.7:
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
    descending: Traits, vessels: list[Traits], described: str | None
) -> dict[str, Traits]:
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
    trunks: list[Traits], descending: Traits, cava: Traits | None
) -> dict[str, Traits]:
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


def _aortic_traits(trunk: Traits, descending: Traits, cava: Traits | None) -> float:
    """Higher for the rounder, stiffer and wider trunk, and one that carries what the body gets."""
    traits = 0.3 * float(np.log(trunk.radius_mm)) - trunk.elongation - trunk.area_change
    if cava is not None:
        # Only a close balance counts: ducts, collaterals and offsets spoil it for either trunk.
        imbalance = abs(trunk.net - descending.net - cava.net) / trunk.forward
        traits += 0.2 * max(0.0, 1 - imbalance / 0.1)
    return traits


REGION = Region(SITES, SUMS, QUALIFIERS, _name_by_layout)
