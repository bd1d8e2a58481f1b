import re
import sys
from pathlib import Path

import psutil
from playwright.sync_api import expect

from tests.browser.driver import start_server

# As in a notebook, both classes exist only in __main__.
WRAPPING_SCRIPT = """
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GATv2Conv, MessagePassing

import explorer


class MeanConv(MessagePassing):
    def __init__(self):
        super().__init__("mean")

    def forward(self, x, edge_index):
        return x + self.propagate(edge_index, x=x)


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.attention, self.mean = GATv2Conv(4, 3, heads=2, concat=False), MeanConv()

    def forward(self, x, edge_index):
        return self.mean(self.attention(x, edge_index), edge_index).log_softmax(1)


torch.manual_seed(0)
y, is_train = torch.arange(45) % 3, torch.arange(45) < 24
x, edge_index = torch.randn(45, 4) + torch.eye(4)[y], torch.randint(45, (2, 110))
data, module = Data(x, edge_index, y=y, train_mask=is_train, test_mask=~is_train), Net()
optimizer = torch.optim.Adam(module.parameters(), 0.05)
for _ in range(20):
    optimizer.zero_grad()
    torch.nn.functional.nll_loss(module(x, edge_index)[is_train], y[is_train]).backward()
    optimizer.step()
confidence, prediction = module(x, edge_index).exp().max(1)
node = int((confidence * ((prediction != y) & ~is_train)).argmax())
with open("mistake.txt", "w") as file:
    file.write(f"{node} {int(prediction[node])} {confidence[node]:.0%}")
explorer.show(explorer.wrap_model(module, data), port=0, open_browser=False)
"""
MODEL_FILE = """
from torch_geometric.nn import GCN


def create_network(in_channels, out_channels, width=8, depth=2):
    if depth == 3:
        raise ValueError("<b>depth</b> is unsupported")
    return GCN(in_channels, width, depth, out_channels)
"""


def get_server_memory_maps(launcher):
    [server] = psutil.Process(launcher.pid).children()
    return "".join(entry.path for entry in server.memory_maps())


def test_wrapped_model_opens_and_explains_a_mistake(create_app, tmp_path):
    (tmp_path / "wrap.py").write_text(WRAPPING_SCRIPT)
    environment = {
        "GNN_EXPLORER_UPLOADS": str(tmp_path / "uploads"),
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    with start_server("wrap.py", command=sys.executable, cwd=tmp_path, **environment) as launcher:
        node, prediction, confidence = (tmp_path / "mistake.txt").read_text().split()
        app = create_app(launcher.launch_url).open()
        mistake = app.page.locator(".st-key-worst-errors button").first
        expect(mistake).to_contain_text(re.compile(rf"^{node}\W.*predicted {prediction} \({confidence}\)"))
        mistake.click()
        explanation = app.page.locator(".st-key-explanation")
        expect(explanation).to_contain_text(f"Why node {node} as {prediction}")
        expect(explanation).to_contain_text(re.compile(r"Without the (\d )?top edge"))

        app.navigate_to("Message passing")
        expect(app.caption).to_contain_text(f"After 2 layers, the receptive field of node {node}")
        assert app.parameters["model"].startswith("Net-")
        app.main.get_by_text("One layer", exact=True).click()
        expect(app.main).to_contain_text("The model Net has no layer formula")
        app.navigate_to("GAT")
        expect(app.caption).to_contain_text("Over all nodes this head")
        app.page.reload()
        expect(app.main).to_contain_text("with the module's own weights")
        assert "libtorch" not in get_server_memory_maps(launcher)
        app.page.goto("about:blank")


def test_model_file_has_sliders_and_shows_its_traceback(create_app, tmp_path):
    (tmp_path / "network.py").write_text(MODEL_FILE)
    with start_server("open", "karate", "--model-file", f"{tmp_path}/network.py:create_network") as launcher:
        app = create_app(launcher.launch_url).open()
        expect(app.canvas).to_have_attribute("data-state", "done")
        app.move_slider("width")
        app.page.get_by_role("slider", name="depth").press("ArrowRight")
        error = app.page.locator("[data-error-type=UserCodeError]")
        expect(error).to_contain_text('network.py", line 7, in create_network')
        expect(error).to_contain_text("ValueError: <b>depth</b> is unsupported")
        app.page.get_by_role("slider", name="depth").press("ArrowRight")
        expect(app.canvas).to_have_attribute("data-state", "done")
        app.navigate_to("Message passing")
        expect(app.caption).to_contain_text("After 4 layers")

        app.page.goto(f"{launcher.url}gat?show_topic=dynamic&epochs=50")
        expect(app.main).to_contain_text(re.compile(r"GAT, epoch \d+: \d+ queries rank the keys alike"))
        expect(app.main).to_contain_text(re.compile(r"GATv2, epoch \d+: \d+ queries"))
        assert "libtorch" not in get_server_memory_maps(launcher)
        app.page.goto("about:blank")
