"""How many threads one call may use."""

import os

THREADS_VARIABLE = "VOXJAX_THREADS"


def thread_count() -> int:
    """Returns the number of processors that this process may use, or the user's lower limit."""
    if hasattr(os, "sched_getaffinity"):
        processors = len(os.sched_getaffinity(0))
    else:
        processors = os.cpu_count() or 1
    setting = os.environ.get(THREADS_VARIABLE) or str(processors)
    if not setting.isdecimal() or int(setting) == 0:
        raise ValueError(f"{THREADS_VARIABLE} must be a whole number from 1 up, not {setting!r}")
    return min(int(setting), processors)
