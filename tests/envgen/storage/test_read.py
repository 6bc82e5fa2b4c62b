import json
import os
import shutil

import h5py
import numpy as np
import pytest

import envgen
from envgen.errors import InputError
from envgen.storage import write


def test_any_rows_in_any_order_equal_what_h5py_reads(tmp_path, small, monkeypatch):
    monkeypatch.setattr(write, "CHUNK_BYTES", 700)
    data = envgen.open_dataset(envgen.generate("blocks", tmp_path / "data", **small))
    rows = np.random.default_rng(0).integers(60, size=(40, 3))
    with h5py.File(data.folder / "train.h5") as file:
        expected = {name: file[name][:][rows] for name in file if not name.startswith("ep_")}
    np.testing.assert_equal(data.rows("train", rows, expected), expected)
    np.testing.assert_equal(data.images("train", rows), (expected["pixels"], expected["masks"]))
    assert data.images("train", [])[0].shape == (0, 32, 32, 3)


@pytest.mark.parametrize("row", [-1, 60])
def test_a_row_outside_the_split_is_an_error(row, pristine):
    with pytest.raises(IndexError):
        envgen.open_dataset(pristine).images("train", [row])


def test_reading_one_split_needs_no_other(folder):
    (folder / "eval.h5").unlink()
    data = envgen.open_dataset(folder)
    assert len(data.columns("val")["ep_len"]) == 3
    assert "pixels" not in data.columns("val")
    with pytest.raises(InputError, match=r"eval\.h5 is missing"):
        data.columns("eval")
    with pytest.raises(InputError, match="Choose from: train, val, eval"):
        data.columns("adapt")


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: os.truncate(path, path.stat().st_size - 1),
        lambda path: os.truncate(path, 100),
        lambda path: os.truncate(path, 0),
        lambda path: path.write_text("not HDF5"),
        lambda path: h5py.File(path, "w").close(),
        lambda path: shutil.copy(path.with_name("val.h5"), path),
    ],
)
def test_a_truncated_or_foreign_file_is_named(damage, folder):
    damage(folder / "train.h5")
    data = envgen.open_dataset(folder)
    for read in (data.names, data.columns, lambda split: data.images(split, [0])):
        with pytest.raises(InputError, match=r"train\.h5 is damaged or foreign.*\n.*envgen rebuild"):
            read("train")


def test_a_damaged_frame_is_never_returned(folder):
    with h5py.File(folder / "train.h5") as file:
        chunk = file["pixels"].id.get_chunk_info(7)
    with (folder / "train.h5").open("r+b") as raw:
        raw.seek(chunk.byte_offset + chunk.size // 2)
        raw.write(b"\x55\xaa\x55")
    with pytest.raises(InputError, match="damaged"):
        envgen.open_dataset(folder).images("train", [7])


@pytest.mark.parametrize("text", ["", "{", "[]", '{"name": "cats"}', '{"format_version": 1}'])
def test_a_damaged_or_foreign_manifest_is_named(text, folder):
    (folder / "dataset.json").write_text(text)
    with pytest.raises(InputError, match=r"dataset\.json is damaged"):
        envgen.open_dataset(folder)


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "dataset.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        envgen.open_dataset(folder)


def test_data_replaced_under_a_reader_is_not_mixed_with_the_old(folder, small):
    data = envgen.open_dataset(folder)
    data.images("train", [0])
    envgen.generate("blocks", folder, force=True, seed=1, **small)
    with pytest.raises(InputError, match="changed while"):
        data.images("train", [0])


def test_images_of_data_without_pixels_say_how_to_get_them(tmp_path, small):
    data = envgen.open_dataset(envgen.generate("blocks", tmp_path / "data", pixels=False, **small))
    with pytest.raises(InputError, match="--pixels"):
        data.images("train", [0])
