"""Having glibc reuse large blocks rather than unmap them.

Otherwise every large vector lands on fresh pages, whose faults cost more than its encryption.
"""

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def reuse_freed_memory() -> None:
    """Blocks up to 16 MB: once glibc has seen one freed, it keeps those that are smaller."""
    bytes(16 << 20)


def keep_freed_memory() -> None:
    """Blocks of any size, in a command. It raises the peak a little, so devices go without."""
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
