"""Synthetic CSV files that demonstrate the upload formats."""

from functools import cache

import numpy as np
import pandas as pd

from explorer.data.readers.files import InputFile


@cache
def generate_customer_file() -> InputFile:
    """Return a churn table with missing values. Only plan, months, calls and usage predict the outcome."""
    rng, row_count = np.random.default_rng(0), 400
    has_left = rng.random(row_count) < 0.4
    monthly_probability = np.where(has_left, 0.8, 0.3)
    is_monthly = rng.random(row_count) < monthly_probability
    months = rng.poisson(np.where(has_left, 14, 19))
    support_calls = rng.poisson(np.where(has_left, 4, 1.5))
    is_usage_missing = rng.random(row_count) < 0.05
    usage = rng.normal(30 - 9 * has_left, 7).round(1)
    regions = rng.choice(["north", "south", "east", "west"], row_count)
    birthday_offsets = rng.integers(15_000, size=row_count).astype("timedelta64[D]")
    shoe_sizes = rng.integers(36, 47, row_count)
    lucky_numbers = rng.integers(1, 100, row_count)
    outcomes = np.where(has_left, "left", "stayed")
    outcomes[rng.random(row_count) < 0.1] = ""
    table = pd.DataFrame({"customer_id": [f"C{index + 1:04}" for index in range(row_count)]})
    table["plan"] = np.where(is_monthly, "monthly", "yearly")
    table["months"] = months
    table["support_calls"] = support_calls
    table["usage_gb"] = np.where(is_usage_missing, np.nan, usage)
    table["region"] = regions
    table["birthday"] = np.datetime64("1960-01-01") + birthday_offsets
    table["shoe_size"] = shoe_sizes
    table["lucky_number"] = lucky_numbers
    table["outcome"] = outcomes
    return _to_csv_file("customers.csv", table)


@cache
def generate_colleague_files() -> tuple[InputFile, InputFile]:
    """Return a node table of people and a weighted edge list of their messages, mostly within a team."""
    rng, num_nodes = np.random.default_rng(0), 90
    ids = np.array([f"P{index:02}" for index in range(num_nodes)])
    teams = np.arange(num_nodes) % 3
    meetings = rng.poisson(4 + 2 * teams)
    travel_days = rng.poisson(np.where(teams == 1, 9, 6))
    team_names = np.array(["design", "sales", "support"])[teams]
    team_names[rng.random(num_nodes) < 0.2] = ""
    people = pd.DataFrame({"id": ids, "meetings": meetings, "travel_days": travel_days, "team": team_names})

    sources, targets = np.triu_indices(num_nodes, 1)
    edge_probability = np.where(teams[sources] == teams[targets], 0.15, 0.01)
    is_edge = rng.random(len(sources)) < edge_probability
    sources, targets = sources[is_edge], targets[is_edge]
    weights = rng.integers(1, 6, len(sources))
    messages = pd.DataFrame({"source": ids[sources], "target": ids[targets], "weight": weights})
    return _to_csv_file("people.csv", people), _to_csv_file("messages.csv", messages)


def _to_csv_file(name: str, table: pd.DataFrame) -> InputFile:
    return InputFile(name, table.to_csv(index=False).encode())
