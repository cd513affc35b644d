"""Taking a save apart and putting it together again, with every checksum made right."""

import io
import json
import math
import zipfile

import numpy as np


class Opened:
    """Reads the format from its description in docs/saves.md, with none of the engine's code."""

    def __init__(self, data):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            self.about, self.run = (json.loads(archive.read(f"{n}.json")) for n in ("about", "run"))
            raw = archive.read("arrays.bin")
        self.arrays, at = [], 0
        for kind, shape in self.run["arrays"]:
            array = np.frombuffer(raw, np.dtype(kind).newbyteorder("<"), math.prod(shape), at)
            self.arrays.append(array.reshape(shape).copy())
            at += array.nbytes

    def closed(self, reindex=True):
        if reindex:
            self.run["arrays"] = [(array.dtype.name, array.shape) for array in self.arrays]
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr("about.json", json.dumps(self.about))
            archive.writestr("run.json", json.dumps(self.run))
            archive.writestr("arrays.bin", b"".join(array.tobytes() for array in self.arrays))
        return buffer.getvalue()


def places(node):
    """Every (container, key) in nested lists and dicts."""
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])
