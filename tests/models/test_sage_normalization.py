import torch
from torch.nn.functional import normalize

from explorer.data.datasets.registry import load_builtin
from explorer.training.context import ModelContext


def test_output_normalization_matches_torch_in_values_and_gradients():
    karate = load_builtin("karate")
    model = ModelContext(karate, karate.create_spec("sage")).basic_gnn
    x, grad_output = torch.randn(2, 9, 5, generator=torch.Generator().manual_seed(0))
    actual, expected = model.apply_activation(x.requires_grad_(), is_last=True), normalize(x)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        torch.autograd.grad(actual, x, grad_output), torch.autograd.grad(expected, x, grad_output)
    )
