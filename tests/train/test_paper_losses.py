import math

import numpy as np
import pytest
import torch
from torch.nn import functional
from torchvision.ops import generalized_box_iou

from tests.train.drawn import TINY
from vehicle_det.model.network import Network
from vehicle_det.train.anchors import cluster_by_overlap
from vehicle_det.train.batches import Batch
from vehicle_det.train.box_loss import box_loss
from vehicle_det.train.darknet_loss import best_rows, darknet_loss
from vehicle_det.train.loss import distribution_focal_loss
from vehicle_det.train.overlap import generalised_iou, hiou, iou
from vehicle_det.train.recipe import Box, extend, load_recipe

ANCHORS = torch.tensor([[10.0, 13], [16, 30], [33, 23], [30, 61], [62, 45], [59, 80], [70, 90], [90, 60], [95, 95]])


def random_boxes(count, seed=0):
    corners = torch.rand(count, 2, 2, generator=torch.Generator().manual_seed(seed)) * 45
    return torch.cat([corners[:, 0], corners.sum(1) + 2], 1)


def blank_darknet_predictions(bgr):
    """Each box is its anchor, at its cell's centre."""
    recipe = extend(load_recipe(str(TINY)), {"architecture": {"head": {"kind": "darknet"}}})
    network = Network(recipe.architecture, 3).eval()
    network.head.anchors.copy_(ANCHORS.view(3, 3, 2))
    for output in network.head.outputs:
        torch.nn.init.zeros_(output.weight)
    return network(bgr)


@pytest.mark.parametrize(("inner", "printed"), [([0.5, 0.5, 5.5, 3.5], 0.625), ([1.0, 1, 6, 4], 0.583)])
def test_hiou_gives_the_papers_values_where_giou_cannot_tell_them_apart(inner, printed):
    pair = torch.tensor(inner), torch.tensor([0.0, 0, 6, 4])
    assert hiou(*pair).item() == pytest.approx(printed, abs=5e-4)
    assert generalised_iou(*pair).item() == pytest.approx(0.625, abs=5e-4)


def test_hiou_is_symmetric_free_of_scale_and_at_most_iou():
    a, b = random_boxes(200), random_boxes(200, 1)
    torch.testing.assert_close(hiou(a, b), hiou(3 * b + 7, 3 * a + 7))
    torch.testing.assert_close(hiou(a, a), torch.ones(200))
    assert (hiou(a, b) <= iou(a, b)).all()


def test_giou_equals_torchvisions():
    a, b = random_boxes(200), random_boxes(200, 1)
    torch.testing.assert_close(generalised_iou(a, b), generalized_box_iou(a, b).diagonal())


@pytest.mark.parametrize("loss", ["ciou", "giou", "hiou", "squared"])
def test_inside_out_and_perfect_boxes_have_finite_gradients(loss):
    found = torch.tensor([[5.0, 5, 1, 5], [0, 0, 4, 4]], requires_grad=True)
    costs = box_loss(found, torch.tensor([0.0, 0, 4, 4]), 8, 100, Box(loss))
    costs.sum().backward()
    assert found.grad.isfinite().all() and costs[0] > 0.9 and costs[1] < 1e-5


@pytest.mark.parametrize(("weight", "halfway"), [("linear", 1.5), ("cosine", 1 + math.sqrt(0.5))])
def test_smaller_boxes_weigh_more(weight, halfway):
    truth = torch.tensor([[0.0, 0, 1, 1], [0, 0, 50, 100], [0, 0, 100, 100]])
    plain, weighed = (box_loss(truth + 1, truth, 8, 100**2, Box("hiou", each)) for each in ("none", weight))
    assert (weighed / plain).tolist() == pytest.approx([2, halfway, 1], abs=1e-3)


def test_squared_error_is_of_the_centre_in_cells_and_the_log_of_the_sides():
    cost = box_loss(torch.tensor([0.0, 0, 16, 8]), torch.tensor([0.0, 0, 8, 8]), 8, 100, Box("squared"))
    assert cost.item() == pytest.approx(0.5**2 + math.log(2) ** 2)


def test_dfl_is_cross_entropy_on_the_two_nearest_bins():
    logits = torch.randn(8, generator=torch.Generator().manual_seed(0))
    on_bin = [functional.cross_entropy(logits, torch.tensor(index)).item() for index in range(8)]
    losses = distribution_focal_loss(logits, torch.tensor([2.25, 3, -1, 99]))
    assert losses.tolist() == pytest.approx([0.75 * on_bin[2] + 0.25 * on_bin[3], on_bin[3], on_bin[0], on_bin[7]])


def test_yolov3_gives_a_box_its_likest_anchor_in_the_cell_of_its_centre():
    predictions = blank_darknet_predictions(torch.zeros(1, 128, 160, 3, dtype=torch.uint8))
    centres = torch.rand(9, 2, generator=torch.Generator().manual_seed(0)) * torch.tensor([160, 128])
    rows = best_rows(torch.cat([centres - ANCHORS / 2, centres + ANCHORS / 2], 1), ANCHORS.view(3, 3, 2), (128, 160))
    torch.testing.assert_close(predictions.xyxy[0, rows, 2:] - predictions.xyxy[0, rows, :2], ANCHORS)
    assert ((predictions.centres[rows] - centres).abs() <= predictions.strides[rows] / 2).all()


def test_yolov3_raises_one_box_spares_near_misses_and_lowers_the_rest():
    bgr, truth = torch.zeros(2, 128, 160, 3, dtype=torch.uint8), torch.tensor([[40.0, 30, 102, 75]])
    batch = Batch(bgr, truth, torch.tensor([2]), torch.tensor([1]), truth[:0], torch.tensor([1])[:0])
    predictions = blank_darknet_predictions(bgr)
    loss = darknet_loss(predictions, batch, ANCHORS.view(3, 3, 2), Box("squared"))["objectness"]
    gradient = torch.autograd.grad(loss, predictions.objectness)[0][..., 0]
    near = iou(predictions.xyxy[1], truth) > 0.5
    assert (gradient[0] > 0).all() and (gradient[1, ~near] > 0).all()
    assert (gradient[1, near] < 0).sum() == 1 and (gradient[1, near] == 0).sum() == near.sum() - 1 > 0


@pytest.mark.parametrize("overlap", [iou, hiou])
def test_k_means_finds_planted_sizes(overlap):
    planted = torch.cartesian_prod(*[torch.tensor([8.0, 32, 128])] * 2)
    sizes = planted.repeat(40, 1) * torch.from_numpy(np.random.default_rng(0).uniform(0.98, 1.02, (360, 2))).float()
    misfit = (cluster_by_overlap(sizes, overlap) / planted[:, None]).log().abs().amax(2).amin(1)
    assert misfit.max() < 0.02
    assert (cluster_by_overlap(torch.full((20, 2), 5.0), overlap) == 5).all()
