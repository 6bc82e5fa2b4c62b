import sys
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import benchmarks
from benchmarks.perception import describe
from benchmarks.perception.masks import sam
from benchmarks.perception.masks.segmenters import checkpoint_segmenter
from benchmarks.perception.masks.selection import best_subset, choose_masks
from envgen.errors import InputError

CPU = torch.device("cpu")


@pytest.mark.parametrize("seed", range(20))
def test_the_choice_of_masks_equals_brute_force(seed):
    draws = np.random.default_rng(seed)
    inked = draws.random((9, 9)) < 0.7
    candidates = (draws.random((10, 9, 9)) < 0.35) & (inked | (draws.random((10, 9, 9)) < 0.1))
    count = 2 + seed % 3
    best = min(np.square(sum(some) - inked.astype(int)).sum() for some in combinations(candidates, count))
    flat = candidates.reshape(10, -1).astype(float)
    chosen = best_subset(flat.sum(1) - 2 * flat @ inked.ravel(), 2 * flat @ flat.T, count)
    assert len(chosen) == count
    assert np.square(candidates[chosen].sum(0) - inked).sum() == best


def test_objects_beat_the_background_groups_parts_and_specks():
    truth = np.zeros((8, 16), np.uint8)
    truth[2:6, 1:5], truth[2:6, 6:10], truth[2:6, 11:15] = 1, 2, 3
    part, speck = (truth == 1) & (np.arange(16) < 3), np.zeros(truth.shape, bool)
    speck[2, 1] = True
    others = [truth == 0, truth >= 0, truth > 0, truth > 1, part, speck, truth == 1]
    candidates = np.stack([*others, truth == 1, truth == 2, truth == 3])
    labels = choose_masks(np.stack([truth] * 3, -1), candidates, 3)
    assert (sam.match(labels, truth, 3)[0] == truth).all()


def test_an_object_that_was_missed_scores_no_iou():
    labels, iou = sam.match(np.array([[0, 0, 0, 1, 0]]), np.array([[1, 0, 2, 2, 0]]), 2)
    assert labels.tolist() == [[0, 0, 0, 2, 0]] and iou.tolist() == [0, 0.5]


@pytest.mark.parametrize(("cells", "side"), [(4, 12), (8, 8), (10, 10)])
def test_every_cell_is_prompted_at_its_centre(cells, side):
    points = sam.prompts(cells * 21, cells, 8)
    assert len(points) == side**2
    assert set(range(10, cells * 21, 21)) <= set(points[:, 0].round(6))


@pytest.fixture
def stand_in(monkeypatch, extras_installed, empty_cache):
    """Segments by cell, in reading order, and loses each object's top row. It stops at `limit` frames."""
    calls = SimpleNamespace(count=0, limit=None)

    def segment(picture, points):
        if calls.count == calls.limit:
            raise KeyboardInterrupt
        calls.count += 1
        cell = np.add.outer(np.arange(32) // 8 * 4, np.arange(32) // 8)
        masks = np.stack([picture.any(-1) & (cell == each) for each in range(16)])
        masks[np.arange(16), masks.any(2).argmax(1)] = False
        return masks

    monkeypatch.setattr(sam, "hub_segmenter", lambda name, device: segment)
    return calls


def test_a_run_learns_from_sams_masks_and_reports_their_iou(data, stand_in, tmp_path):
    dataset = data("blocks")
    record = benchmarks.run("copy", data=dataset.folder, observation="sam", budget="smoke", results=tmp_path)
    rows = [(mask == k).sum(1) for mask in dataset.images("eval", np.arange(20))[1] for k in (1, 2, 3)]
    assert record.metrics["sam_iou"] == pytest.approx(np.mean([1 - r[r > 0][0] / r.sum() for r in rows]))
    assert record.metrics["probe_accuracy"] == 1
    assert record.metrics["ae_mse"] > 2e-3  # The lost rows stay lost.


def test_an_interrupted_run_goes_on_from_its_masks(data, see, stand_in, empty_cache, caplog):
    stand_in.limit = 7
    with pytest.raises(KeyboardInterrupt):
        see(data("blocks"), "sam", steps=1)
    assert "100 frames left" in caplog.text and "1:06:40" in caplog.text  # 20 episodes of 5, at 40 s.
    next(empty_cache.glob("masks/*/3.npz")).write_bytes(b"damaged")
    stand_in.limit = None
    see(data("blocks"), "sam", steps=1)
    assert "93 frames left" in caplog.text
    assert stand_in.count == 12 * 5 + 1


def test_masks_from_other_settings_are_not_used(data, see, stand_in):
    see(data("blocks"), "sam", steps=1)
    see(data("blocks"), "sam", steps=2)
    assert stand_in.count == 60
    see(data("blocks"), "sam", steps=1, sam_model="another")
    assert stand_in.count == 120


@pytest.mark.parametrize("fault", ["text", "truncated", "foreign"])
def test_a_damaged_checkpoint_gets_a_short_message(monkeypatch, tmp_path, fault):
    package = SimpleNamespace(SamPredictor=None, sam_model_registry={})
    monkeypatch.setitem(sys.modules, "segment_anything", package)
    path = tmp_path / "sam.pth"
    torch.save({"weight": torch.ones(99)}, path)
    content = path.read_bytes()
    path.write_bytes({"text": b"<html>", "truncated": content[:300], "foreign": content}[fault])
    with pytest.raises(InputError, match=r"sam\.pth cannot be loaded: .{1,160}\nDownload"):
        checkpoint_segmenter(path, CPU)


@pytest.mark.weights
def test_the_default_model_finds_the_blocks_of_a_frame(data, empty_cache):
    dataset = data("blocks", size=112)
    settings = describe("sam", dataset.domain, "smoke", {"sam_points": 4}, False, None)
    labels = sam.Sam(dataset, settings, CPU, None)("val").read(np.array([0]))[1]
    assert sam.match(labels, dataset.images("val", [0])[1], 3)[1].mean() >= 0.95


def test_a_gpu_segments_without_tf32(data, monkeypatch):
    """The cache does not tell one device's masks from another's."""
    allowed = []

    def segment(picture, points):
        allowed.append(torch.backends.cudnn.allow_tf32)
        return picture.any(-1)[None]

    monkeypatch.setattr(sam, "hub_segmenter", lambda name, device: segment)
    source = sam.Sam(data("blocks"), {"sam_model": "any", "sam_points": 4}, torch.device("cuda"), None)
    for _ in range(2):  # The first frame is also timed.
        source.segment(np.ones((32, 32, 3), np.uint8), 1)
    assert allowed == [False, False] and torch.backends.cudnn.allow_tf32
