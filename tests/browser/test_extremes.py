"""Fuzzes each page with extreme settings. The environment variable DRAWS sets the number of URLs per page."""

import asyncio
import os
import random
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest

from explorer.app.navigation import get_page_titles
from explorer.config import MODELS, SETTINGS, TASKS
from explorer.data.datasets.downloads import DOWNLOAD_SOURCES
from explorer.data.datasets.registry import BUILTIN_DATASETS
from tests.browser.simulated import connect_clients

DRAW_COUNT = int(os.environ.get("DRAWS", 3))
DATASET_NAMES = [name for name in BUILTIN_DATASETS if name not in DOWNLOAD_SOURCES and name != "digits"]
# Larger values of these settings only increase the running time.
REDUCED_MAXIMA = {
    "size": 60,
    "epochs": 6,
    "noise_features": 40,
    "hidden": 24,
    "edge_hidden": 24,
    "dimensions": 64,
    "interval": 9,
}


def list_extreme_values(setting):
    if isinstance(setting.default, bool):
        return [True, False]
    if isinstance(setting.default, int | float):
        return [setting.minimum, REDUCED_MAXIMA.get(setting.key, setting.maximum)]
    return list(setting.choices or [()])


def sample_url(page_path, rng):
    keys = [*rng.sample(list(SETTINGS), rng.choice([3, 12, 30])), "epochs", "size"]
    parameters = {key: SETTINGS[key].format(rng.choice(list_extreme_values(SETTINGS[key]))) for key in keys}
    parameters |= {
        "data": rng.choice(DATASET_NAMES),
        "model": rng.choice(list(MODELS)),
        "task": rng.choice(list(TASKS)),
        "node": rng.randrange(30),
        "pick": rng.choice(["x", "3", "ash"]),
    }
    return f"{page_path}?{urlencode(parameters)}"


async def fuzz_page(base_url, page_path):
    async with connect_clients(base_url, 1) as (client,):
        for draw_index in range(DRAW_COUNT):
            rng = random.Random(f"{page_path} {draw_index}")
            await client.open(sample_url(page_path, rng))
            await client.wait_until_idle()
            for _ in range(4):
                if client.options:
                    widget_id = rng.choice(list(client.options))
                    await client.select_option(widget_id, rng.choice(client.options[widget_id]))
                    await client.wait_until_idle()
        return client


@pytest.mark.parametrize("page_path", get_page_titles())
def test_page_does_not_crash_on_extreme_settings(server, page_path):
    with ThreadPoolExecutor(1) as executor:  # Playwright occupies this thread's event loop.
        client = executor.submit(
            asyncio.run, fuzz_page(server.url, page_path.replace("playground", ""))
        ).result()
    assert client.text
    assert not client.crashes
