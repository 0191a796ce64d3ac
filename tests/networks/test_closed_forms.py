"""The gradients that are written out by hand, against autograd's."""

import torch

from networks.trdimp.filter import TAPS, FilterOptimiser, correlate
from networks.trdimp.iou_net import WIDTH, IouNet


def test_the_filter_steps_along_the_gradient_and_lowers_its_loss():
    torch.manual_seed(0)
    optimiser, samples = FilterOptimiser(), torch.randn(1, 3, 64, 8) / 8
    weights = (torch.randn(1, 8, TAPS) / 8).requires_grad_()
    fit = optimiser.objective(128 * torch.rand(1, 3, 2), torch.tensor([[0.5, 0.3, 0.2]]), 8)

    def loss(weights):
        scores = correlate(samples, weights)
        residuals = fit.weight * (torch.where(scores > 0, scores, fit.mask * scores) - fit.label)
        return residuals.square().sum() + (optimiser.filter_reg * weights).square().sum()

    (gradient,), stepped = torch.autograd.grad(loss(weights), weights), optimiser(weights, samples, fit)
    step = weights - stepped
    torch.testing.assert_close(step / step.norm(), gradient / gradient.norm(), atol=1e-5, rtol=0)
    assert loss(stepped) < min(loss(weights), loss(weights - step / 2), loss(weights - 2 * step))


def test_iou_nets_gradient_by_the_box():
    torch.manual_seed(0)
    network = IouNet().double().eval()
    maps = [torch.rand(1, side, side, WIDTH, dtype=torch.double) for side in (16, 8)]
    boxes = torch.tensor([[20.3, 31.7, 50.1, 40.9], [-9.1, 70.2, 33.3, 80.4]], dtype=torch.double, requires_grad=True)
    (expected,) = torch.autograd.grad(network.score(maps, boxes[None]).sum(), boxes)
    torch.testing.assert_close(network.score_with_gradient(maps, boxes)[1], expected)
