from pcflow.values import Contours, Scan


def find_vessels(scan: Scan, **options: object) -> dict[str, Contours]:
    raise NotImplementedError
