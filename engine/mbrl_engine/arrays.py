"""Names for the array types that the engine passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Ints = NDArray[np.integer[Any]]


def constant(array: Array) -> Array:
    """A read-only view. Checkpoints and saves skip such arrays, since no step changes them."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
