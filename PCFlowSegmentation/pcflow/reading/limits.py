"""The limits past which input is refused, before memory is taken for it."""

from pcflow.values import PCFlowError

MAX_IMAGE_SIDE = 4096
MAX_SCAN_PIXELS = 2**29  # one slice, all its frames
MAX_HEADER_BYTES = 2**27
MAX_FILE_BYTES = 2**33
MAX_ZIP_BYTES = 2**37  # unpacked
MAX_FILES = 1_000_000
# From CSF to the fastest jets, with room to spare. Other values are flags, damage or other units.
VENC_RANGE_CM_S = (0.1, 1500.0)


def check_size(frames: int, rows: int, columns: int, what: str) -> None:
    """Refuse a cine that is larger than any scanner makes."""
    if max(rows, columns) > MAX_IMAGE_SIDE or frames * rows * columns > MAX_SCAN_PIXELS:
        raise PCFlowError(
            f"{what} claims {frames} x {rows} x {columns} pixels, past the limit of "
            f"{MAX_IMAGE_SIDE} a side and {MAX_SCAN_PIXELS:,} in all. Export it again."
        )
