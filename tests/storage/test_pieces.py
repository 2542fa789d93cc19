"""The arrays of a part, against the safetensors library's own reader."""

import numpy as np
from safetensors import numpy as safetensors

from intse.storage import parts
from intse.storage.folder import Folder

ARRAYS = {
    "flags": np.array([True, False, True]),
    "text": np.frombuffer(b"otter", np.uint8),
    "halves": np.arange(3, dtype=np.float16),
    "turned": np.arange(6, dtype=np.float32).reshape(2, 3).T,
    "spaced": np.arange(10, dtype=np.int32)[::2],
    "none": np.empty((0, 3), np.int64),
    "number": np.array(0.5),
    "scalar": np.int64(7),
}


def test_the_library_reads_what_was_packed():
    read = safetensors.load(parts.pack_arrays(ARRAYS))
    assert read.keys() == ARRAYS.keys()
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(read[name], array, strict=True)


def test_pieces_are_saved_as_their_whole_would_be_and_map_aligned(tmp_path):
    folder = Folder(tmp_path)
    folder.commit({}, {parts.WEIGHTS: parts.pack_arrays(ARRAYS)})
    of_whole = folder.files
    folder.commit({}, {parts.WEIGHTS: None})
    folder.commit({}, {parts.WEIGHTS: parts.array_pieces(ARRAYS)})
    assert folder.files == of_whole
    for name, array in parts.read_arrays(folder, parts.WEIGHTS).items():
        np.testing.assert_array_equal(array, ARRAYS[name], strict=True)
        assert array.flags.aligned
