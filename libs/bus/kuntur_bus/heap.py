"""Keeping the C library from handing back memory that the next large message will need."""

_BLOCK_BYTES = 4 * 1024 * 1024


def keep_heap_warm() -> None:
    """glibc keeps twice as much free heap as the largest block that it has ever unmapped.

    With only parcels to go by, it shrinks the heap after each, and the next faults it in again.
    """
    bytes(_BLOCK_BYTES)
