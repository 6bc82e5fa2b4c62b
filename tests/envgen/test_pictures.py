import h5py
import numpy as np
import pytest
from PIL import Image

import envgen

SMALL = {"episodes": 2, "eval_episodes": 2, "steps": 5, "size": 128}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return envgen.generate("particles", tmp_path_factory.mktemp("particles"), **SMALL)


def test_a_sheet_shows_the_stored_frames(folder, tmp_path):
    sheet = np.array(
        Image.open(envgen.preview(folder, tmp_path / "a.PNG", split="eval", episodes=1, frames=2))
    )
    with h5py.File(folder / "eval.h5") as file:
        np.testing.assert_array_equal(sheet[18:146, 4:132], file["pixels"][0])
        np.testing.assert_array_equal(sheet[18:146, 136:264], file["pixels"][5])


def test_data_without_pixels_gives_the_same_sheet(folder, tmp_path):
    bare = envgen.generate("particles", tmp_path / "bare", pixels=False, **SMALL)
    drawn, stored = envgen.preview(bare, tmp_path / "a.png"), envgen.preview(folder, tmp_path / "b.png")
    assert drawn.read_bytes() == stored.read_bytes()


def test_a_gif_has_every_frame_of_an_episode(folder, tmp_path):
    with Image.open(envgen.preview(folder, tmp_path / "a.gif", episodes=1)) as film:
        assert film.n_frames == 6


@pytest.mark.parametrize("name", ["a.png", "a.gif"])
def test_only_an_earlier_preview_is_replaced_without_force(name, folder, tmp_path):
    Image.new("RGB", (3, 3)).save(tmp_path / name)
    mine = (tmp_path / name).read_bytes()
    with pytest.raises(envgen.InputError, match="--force"):
        envgen.preview(folder, tmp_path / name)
    assert (tmp_path / name).read_bytes() == mine
    first = envgen.preview(folder, tmp_path / name, frames=2, force=True).read_bytes()
    assert envgen.preview(folder, tmp_path / name, frames=3).read_bytes() != first
