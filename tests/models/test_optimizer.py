import torch
from torch import nn

from explorer.models.optimizer import Adam


def test_steps_match_torch_adam_across_a_restart_and_missing_gradients():
    def create_groups():
        first, second = nn.Parameter(torch.arange(6.0).view(2, 3)), nn.Parameter(torch.ones(4))
        return [first, second], [{"params": [first]}, {"params": [second], "lr": 0.3, "weight_decay": 0}]

    (actual, groups), (expected, reference_groups) = create_groups(), create_groups()
    reference, moments = torch.optim.Adam(reference_groups, lr=0.1, weight_decay=0.01), None
    for step in range(6):
        optimizer = Adam(groups, 0.1, 0.01, moments)
        reference.zero_grad()
        for parameters in (actual, expected):
            sum(parameter.sin().sum() for parameter in parameters[: 1 + step % 2]).backward()
        with torch.no_grad():
            optimizer.step()
        reference.step()
        moments = optimizer.get_moments()
    torch.testing.assert_close(actual, expected)
