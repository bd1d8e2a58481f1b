"""The app's colours. Each has one meaning, and is legible on both the light and the dark theme."""

import colorsys

import numpy as np

# The first seven class colours follow Okabe and Ito's colour-blind safe palette.
_OKABE_ITO = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#C7B800")
_CLASS_COLORS = (*_OKABE_ITO, "#8C613C", "#3F5F6B", "#8FD694")

MODEL = "#7C5CE0"  # model outputs: weights, attention, samples, the validation curve
PLANTED = "#E0364F"  # injected noise
NEUTRAL = "#8A919E"  # ordinary edges, unlabelled nodes, baselines
SERIES = (MODEL, "#13A5A5", "#B5722A", "#D957C4", "#5F8F1F", "#4A6FA5", NEUTRAL)  # compared runs
SEQUENTIAL = ("#3B4CC0", "#2A8FBD", "#35B779", "#B5D334", "#F6C90E")  # low to high
HEATMAP = [[0, "#EFECFA"], [1, "#4B2BB5"]]  # a Plotly colorscale; Plotly picks each cell's text colour
DIVERGING = ("#2F6FD0", "#C9CDD4", "#E07B1A")  # negative, zero, positive
LINE_DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")  # Plotly styles for series


def get_class_colors(num_classes: int) -> list[str]:
    """Return one colour per class. Beyond the fixed colours, hues advance by the golden ratio."""
    colors = list(_CLASS_COLORS[:num_classes])
    for index in range(num_classes - len(colors)):
        rgb = colorsys.hls_to_rgb(0.618 * index % 1, 0.4 + 0.1 * (index % 3), 0.6)
        colors.append(_format_hex(255 * np.array(rgb)))
    return colors


def build_color_ramp(stops: tuple[str, ...] = SEQUENTIAL, num_steps: int = 16) -> list[str]:
    """Return `num_steps` colours, interpolated linearly in RGB between `stops`."""
    stop_channels = np.array([list(bytes.fromhex(stop[1:])) for stop in stops]).T
    offsets = np.linspace(0, len(stops) - 1, num_steps)
    channels = [np.interp(offsets, range(len(stops)), channel) for channel in stop_channels]
    return [_format_hex(rgb) for rgb in np.array(channels).T]


def quantize_values(values: np.ndarray, low: float, high: float, num_steps: int = 16) -> np.ndarray:
    """Return each value's index in a colour ramp from `low` to `high`, or −1 for NaN."""
    offsets = np.clip((values - low) / ((high - low) or 1), 0, 1) * (num_steps - 1)
    return np.nan_to_num(offsets.round(), nan=-1).astype(np.int64)


def _format_hex(rgb: np.ndarray) -> str:
    return "#" + bytes(round(channel) for channel in rgb).hex()
