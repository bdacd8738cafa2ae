"""Packing, unpacking and removing trees, without a bus."""

import os
import random

import msgspec
import pytest

from kuntur_bus.chunks import CHUNK_BYTES
from kuntur_pool.parcels import PARCEL_BYTES, Packer, Source, unpack
from kuntur_pool.trees import remove_tree, tree_bytes
from kuntur_proto.wire import encode
from tests.execution.rig import tree, write


def parcels(sources, *, forgetful):
    packer = Packer(sources)
    while True:
        yield (parcel := packer.pack())
        if parcel.rest is None:
            return
        if forgetful:
            packer = Packer(sources, parcel.rest)


@pytest.mark.parametrize("seed", range(5))
def test_any_tree_arrives_whole_through_restarts_and_repeats(tmp_path, seed):
    dice = random.Random(seed)
    sizes = [0, 1, 100, PARCEL_BYTES - 1024 - 10, PARCEL_BYTES, 2 * PARCEL_BYTES + 1]
    folders = ["a", "a-b", "a/b", "a.b/c", "ab"]
    files = {f"{dice.choice(folders)}/{n}": str(n % 10) * dice.choice(sizes) for n in range(12)}
    write(tmp_path / "from", files)
    (tmp_path / "to").mkdir()
    sources = [Source(bytes(tmp_path / "from"), b"")]

    sent = list(parcels(sources, forgetful=True))
    assert sent == list(parcels(sources, forgetful=False))
    for number, parcel in enumerate(sent):
        assert len(encode(parcel)) < CHUNK_BYTES
        for piece in (*parcel.pieces, *dice.choice(sent[: number + 1]).pieces):
            unpack(piece, bytes(tmp_path / "to") + b"/" + piece.name)
    assert tree(tmp_path / "to") == tree(tmp_path / "from")


@pytest.mark.parametrize(
    ("change", "words"), [({"data": b"damaged"}, "checksum"), ({"offset": 9}, "missing")]
)
def test_damaged_or_misplaced_piece_is_refused(tmp_path, change, words):
    write(tmp_path, {"file": "content"})
    [piece] = Packer([Source(bytes(tmp_path / "file"), b"file")]).pack().pieces
    with pytest.raises(OSError, match=words):
        unpack(msgspec.structs.replace(piece, **change), bytes(tmp_path / "copy"))


def test_tree_of_any_depth_is_removed_without_following_links(tmp_path):
    write(tmp_path, {"outside/kept": "kept", "tree/sub/file": "12345"})
    (tmp_path / "tree/link").symlink_to(tmp_path / "outside")
    assert tree_bytes(bytes(tmp_path / "tree")) == 5
    level = os.open(tmp_path / "tree", os.O_RDONLY)
    for _ in range(2500):
        os.mkdir("deeper", dir_fd=level)
        level, above = os.open("deeper", os.O_RDONLY, dir_fd=level), level
        os.close(above)
    os.close(level)
    assert remove_tree(bytes(tmp_path / "tree")) == 5
    assert tree(tmp_path) == {"outside": None, "outside/kept": "kept"}
