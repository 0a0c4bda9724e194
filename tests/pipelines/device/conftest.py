import sys

import jax
import numpy as np
import pytest

from pipelines.device import devices, mirror


@pytest.fixture
def uploads(monkeypatch):
    """Makes the CPU stand in for a device with its own memory. Lists the size of each upload."""
    sizes, upload, shares_memory = [], mirror.upload, mirror.shares_memory

    def copy(arrays):
        sizes.append(devices.bytes_of(arrays))
        return upload(jax.tree.map(np.array, arrays))

    monkeypatch.setattr(mirror, "upload", copy)
    for name, module in list(sys.modules.items()):
        if name.startswith("pipelines") and vars(module).get("shares_memory") is shares_memory:
            monkeypatch.setattr(module, "shares_memory", lambda: False)
    return sizes
