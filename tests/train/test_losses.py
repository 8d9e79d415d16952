import numpy as np
import pytest
import torch
from torchvision.ops import complete_box_iou

from tests.train.drawn import TINY
from vehicle_det.data.formats import load_dataset
from vehicle_det.data.pictures import Pictures
from vehicle_det.model.network import Network
from vehicle_det.train.anchor_loss import match_anchors
from vehicle_det.train.anchors import fit_anchors
from vehicle_det.train.assigner import assign, contains
from vehicle_det.train.batches import Batch
from vehicle_det.train.loss import detection_loss
from vehicle_det.train.overlap import complete_iou
from vehicle_det.train.recipe import Assigner, Box, Loss, load_recipe


def scene(boxes, ignored=()):
    xyxy, ignored = (torch.tensor(each, dtype=torch.float32).reshape(-1, 4) for each in (boxes, ignored))
    zeros = [torch.zeros(len(each), dtype=torch.long) for each in (xyxy, xyxy, ignored)]
    torch.manual_seed(0)
    batch = Batch(torch.randint(256, (1, 96, 128, 3), dtype=torch.uint8), xyxy, *zeros[:2], ignored, zeros[2])
    return Network(load_recipe(str(TINY)).architecture, 3).eval()(batch.bgr), batch


def test_ciou_equals_torchvisions():
    corners = torch.rand(2, 200, 2, 2, generator=torch.Generator().manual_seed(0)) * 50
    a, b = torch.cat([corners[:, :, 0], corners.sum(2) + 1], 2)
    torch.testing.assert_close(complete_iou(a, b), complete_box_iou(a, b).diagonal())


def test_an_inside_out_box_has_a_finite_gradient():
    box = torch.tensor([5.0, 5, 1, 5], requires_grad=True)
    complete_iou(box, torch.tensor([0.0, 0, 4, 4])).backward()
    assert box.grad.isfinite().all()


@pytest.mark.parametrize("seed", range(10))
def test_cells_lie_in_their_box_and_serve_one(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 60, (6, 2))
    predictions, batch = scene(np.hstack([corners, corners + rng.uniform(14, 36, (6, 2))]).tolist())
    cells, quality = assign(predictions, batch, Assigner())
    assert contains(batch.xyxy, predictions.centres).gather(1, cells)[quality > 0].all()
    assert len(cells[quality > 0].unique()) == (quality > 0).sum() > 0
    assert quality.max() <= 1


def test_a_box_thinner_than_a_cell_is_still_taught():
    assert assign(*scene([[31, 20, 33, 40]]), Assigner()).quality.sum() > 0


def test_an_ignored_area_adds_no_loss():
    predictions, batch = scene([[8, 8, 40, 40]], ignored=[[64, 0, 128, 96]])
    losses = detection_loss(predictions, batch, assign(predictions, batch, Assigner()), Loss(), Box())
    (gradient,) = torch.autograd.grad(losses["score"], predictions.logits)
    inside = predictions.centres[:, 0] > 64
    assert (gradient[0, inside] == 0).all()
    assert (gradient[0, ~inside] != 0).all()


def test_anchors_match_by_ratio_in_three_cells():
    anchors = torch.tensor([[10.0, 10], [50, 10], [100, 100]])
    rows, matched = match_anchors(torch.tensor([[13.0, 9, 23, 19], [0, 0, 4, 4]]), anchors, 8, (5, 4), 4.0)
    assert sorted(rows[0, matched[0]].tolist()) == [3 * (5 * y + x) for x, y in [(1, 1), (2, 1), (2, 2)]]
    assert rows[1, matched[1]].tolist() == [0]


def test_fitted_anchors_cover_the_boxes(small_kitti):
    samples = load_dataset(small_kitti, "train").samples
    anchors = fit_anchors(Pictures(samples, 384, 10**9), 384).view(-1, 2).numpy()
    xyxy = np.concatenate([sample.labels.xyxy for sample in samples])
    misfit = np.abs(np.log(2 * (xyxy[:, None, 2:] - xyxy[:, None, :2]) / anchors)).max(axis=2).min(axis=1)
    assert misfit.max() < np.log(2)
    assert (np.diff(anchors.prod(axis=1)) > 0).all()
