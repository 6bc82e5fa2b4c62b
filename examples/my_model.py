import torch
from torch import nn


class MyModel(nn.Module):
    """Each object sums a message from every object, and moves by it."""

    history = 1
    budgets = {"smoke": {"steps": 20}}

    def __init__(self, setup):
        super().__init__()
        self.steps = setup.settings.get("steps", 2000)
        inputs = setup.features + setup.action_features
        self.message = nn.Sequential(nn.Linear(2 * inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU())
        self.update = nn.Sequential(nn.Linear(inputs + 64, 64), nn.ReLU(), nn.Linear(64, setup.features))

    def predict(self, slots, action):  # (batch, history, objects, features) → (batch, objects, features)
        now = slots[:, -1]
        nodes = now if action is None else torch.cat([now, action.values], -1)
        own, other = torch.broadcast_tensors(nodes[:, :, None], nodes[:, None])
        messages = self.message(torch.cat([own, other - own], -1)).sum(2)
        return now + self.update(torch.cat([nodes, messages], -1))

    def fit(self, data, share=1.0):
        optimizer = torch.optim.Adam(self.parameters(), lr=2e-3)
        for _ in range(int(share * self.steps)):
            window = data.sample(batch=128, frames=2)
            error = self.predict(window.slots[:, :1], window.action(0)) - window.slots[:, 1]
            optimizer.zero_grad()
            error[window.scored[:, 0]].square().mean().backward()
            optimizer.step()

    def adapt(self, data):
        self.fit(data, share=0.2)
