"""From what each place holds to studies, wherever their files lie."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from pcflow.batch.places import Parts, Place, Share, Survey, digest

Member = tuple[Place, Share]
# A scan needs both magnitude and velocity.
ROLES = {"MAGNITUDE": "m", "VELOCITY": "v", "PHASE": "v", "EITHER": "mv"}


@dataclass(frozen=True, slots=True)
class Piece:
    """A study's files in one place: those at `files` in its listing, or all."""

    place: Place
    files: list[int] | None = None


@dataclass(frozen=True, slots=True)
class Found:
    """A study, or a place that should have held one and so has no `key`.

    `home` is the deepest place that holds all of it. `problem` is about its damaged files.
    `marks` are those of its shares, and the digests of its series' UIDs are in `series`.
    """

    key: str
    title: str
    home: Parts
    pieces: tuple[Piece, ...]
    stamp: str
    problem: str | None = None
    marks: tuple[str, ...] = ()
    series: tuple[str, ...] = ()

    @property
    def identity(self) -> str:
        """Tells copies of one study apart."""
        return digest(self.key, self.home)


class _Group:
    """Shares that make one study, with no image in it twice. `roles` are as in `ROLES`."""

    def __init__(self, place: Place, share: Share) -> None:
        self.members = [(place, share)]
        self.images, self.series = dict(share.images), dict(share.series)
        self.roles = {role for key in self.images for role in ROLES[key.split()[0]]}

    def repeats(self, other: "_Group") -> bool:
        """Whether `other` has some of the same images, or gives a series number to other ones."""
        return any(self.images.get(key, 0) & bits for key, bits in other.images.items()) or any(
            self.series.get(number, uid) != uid for number, uid in other.series.items()
        )

    def join(self, other: "_Group") -> None:
        self.members += other.members
        self.series |= other.series
        self.roles |= other.roles
        for key, bits in other.images.items():
            self.images[key] = self.images.get(key, 0) | bits


def gather(surveys: Sequence[tuple[Place, Survey]]) -> list[Found]:
    """Every study, and every place that would otherwise go unmentioned."""
    members: dict[object, list[Member]] = defaultdict(list)
    for place, survey in surveys:
        for share in survey.shares:
            members[share.key if share.images else (share.key, place)].append((place, share))
    problems = {place: survey.problem for place, survey in surveys if survey.problem}
    studies = [_study(group, problems) for same in members.values() for group in _groups(same, 0)]
    found = [*studies, *_strays(surveys, studies)]
    return sorted(found, key=lambda one: (one.home, one.title, one.key))


def _groups(members: list[Member], depth: int) -> list[_Group]:
    """Join folders from the deepest up. A copy stays a study of its own; the fullest is first."""
    if len(members) == 1:
        return [_Group(*members[0])]
    branches: dict[Parts, list[Member]] = defaultdict(list)
    for member in members:
        branches[member[0].parts[depth : depth + 1]].append(member)
    below = [_groups(branch, depth + 1) for branch in branches.values()]
    mains = [groups[0] for groups in below]
    mains.sort(key=lambda group: -sum(bits.bit_count() for bits in group.images.values()))
    # Without proof in the headers, folders join only to make a series or a scan whole.
    is_sure = members[0][1].is_sure
    is_split = not is_sure and any(group.roles == {"v"} for group in mains)
    main, *others = sorted(mains, key=lambda group: is_split and len(group.roles) > 1)
    copies = [group for groups in below for group in groups[1:]]
    for group in others:
        shares_a_series = main.series.items() & group.series.items()
        belongs = is_sure or shares_a_series or (is_split and len(group.roles) == 1)
        if belongs and not main.repeats(group):
            main.join(group)
        else:
            copies.append(group)
    return [main, *copies]


def _study(group: _Group, problems: dict[Place, str]) -> Found:
    members = sorted(group.members, key=lambda member: member[0].parts)
    # Damage among several studies' files is nobody's: it gets a row of its own.
    own = (problems.get(place) for place, share in members if share.files is None)
    problem = " ".join(filter(None, own)) or None
    return Found(
        key=members[0][1].key,
        title=members[0][1].title,
        home=_common(members[0][0].parts, members[-1][0].parts),
        pieces=tuple(Piece(place, share.files) for place, share in members),
        stamp=digest([(share.stamp, share.marks[0]) for _, share in members], problem),
        problem=problem,
        marks=tuple(mark for _, share in members for mark in share.marks),
        series=tuple(group.series.values()),
    )


def _common(first: Parts, last: Parts) -> Parts:
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(first, last, strict=False))
    return tuple(part for part, _ in pairs)


def _strays(surveys: Iterable[tuple[Place, Survey]], studies: list[Found]) -> Iterator[Found]:
    """Notes beside or above a study are no failure; damaged files are, wherever they lie."""
    homes = {study.home for study in studies} - {()}
    above = {home[:depth] for home in homes for depth in range(len(home))}
    for place, survey in surveys:
        parts = place.parts
        is_beside = parts in above or any(parts[:n] in homes for n in range(len(parts)))
        if len(survey.shares) != 1 and (survey.problem or not (survey.shares or is_beside)):
            stamp = digest(place.stamp, survey.problem)
            yield Found("", "damaged-files", parts, (Piece(place),), stamp, survey.problem)
