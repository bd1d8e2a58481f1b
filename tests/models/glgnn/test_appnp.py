import pytest
import torch

from explorer.models.glgnn.extensions.appnp import propagate_appnp
from explorer.models.sparse import SparseMatrix


@pytest.mark.parametrize("learns_edge_weights", [False, True])
@pytest.mark.parametrize(("num_steps", "teleport_probability"), [(1, 0.0), (1, 0.8), (10, 0.1)])
def test_outputs_and_gradients_match_dense_iteration(learns_edge_weights, num_steps, teleport_probability):
    generator = torch.Generator().manual_seed(0)
    edge_index = torch.randint(12, (2, 40), generator=generator)  # directed, so that Â differs from Âᵀ
    weights = (0.3 * torch.rand(40, generator=generator)).requires_grad_(learns_edge_weights)
    x, grad_output = torch.randn(2, 2, 6, 3, generator=generator)
    inputs = [x.requires_grad_(), weights] if learns_edge_weights else [x.requires_grad_()]

    dense = torch.zeros(12, 12).index_put(tuple(edge_index.flip(0)), weights, accumulate=True)
    expected = initial = x.flatten(0, 1)
    for _ in range(num_steps):
        expected = (1 - teleport_probability) * dense @ expected + teleport_probability * initial
    adj = SparseMatrix.from_edges(edge_index, weights, 12)
    actual = propagate_appnp(x, adj, num_steps, teleport_probability)

    torch.testing.assert_close(actual, expected.view(x.shape))
    torch.testing.assert_close(
        torch.autograd.grad(actual, inputs, grad_output),
        torch.autograd.grad(expected.view(x.shape), inputs, grad_output),
    )
