"""Seeded inputs with the statistics of real ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Feeds = dict[str, NDArray[Any]]

TEXT = (
    "The ferry left the harbour an hour before dawn, and by the time the sun came up the coast was only a "
    "grey line behind us. Most of the passengers slept on the benches with their coats over their heads. "
    "The cook, who had made the crossing every day for thirty years, sold coffee and told anyone who would "
    "listen that the weather was about to turn. He was right. At nine the wind moved round to the north, "
    "the cups began to slide along the counter, and the captain announced that we would reach the island "
    "two hours late. Nobody complained, because the last boat of the winter had not arrived at all, and "
    "the people waiting on the pier had gone without letters, flour and lamp oil until the middle of March."
)


def images(count: int, seed: int, side: int = 224) -> NDArray[np.float32]:
    """Normalized pictures of noise with the 1/f spectrum and the correlated colours of a photo."""
    random = np.random.default_rng(seed)
    noise = random.standard_normal((count, 1, side, side))
    noise = noise + 0.4 * random.standard_normal((count, 3, side, side))
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)[None, :])
    pixels = np.fft.irfft2(np.fft.rfft2(noise) / np.maximum(frequency, 1 / side), s=(side, side))
    pixels /= pixels.std(axis=(1, 2, 3), keepdims=True)
    return np.ascontiguousarray(pixels.clip(-2.1, 2.6), dtype=np.float32)


def speech(seconds: int, rate: int, seed: int) -> NDArray[np.float32]:
    """A voice-like sound: harmonics of a wandering pitch, in bursts as long as syllables."""
    random = np.random.default_rng(seed)
    time = np.arange(seconds * rate) / rate
    knots = np.linspace(0, seconds, seconds * 5)
    phase = 2 * np.pi * np.cumsum(np.interp(time, knots, random.uniform(90, 220, knots.size))) / rate
    sound = 0.003 * random.standard_normal(time.size)
    for harmonic in range(1, 20):
        loudness = np.interp(time, knots, random.uniform(0, 1, knots.size)) / harmonic
        sound += 0.2 * loudness * np.sin(harmonic * phase) * np.sin(4 * np.pi * time) ** 2
    return np.asarray(sound, dtype=np.float32)
