"""Seeded inputs for the programs in applications/. Each maker takes a generator and a way to run programs."""

import json
import string
import zlib

from annotate.test_stb_image import CHANNELS, png


def word(rng):
    return "".join(rng.choices(string.ascii_lowercase[:16], k=rng.randint(1, 9)))


def tree(rng, depth=3):
    if depth == 0 or (depth < 3 and rng.random() < 0.3):
        return rng.choice([word(rng), f'{word(rng)} "é"\n', rng.randrange(999), rng.random(), True, None])
    children = [tree(rng, depth - 1) for _ in range(rng.randint(1, 5))]
    return children if rng.random() < 0.4 else {word(rng): child for child in children}


def block_yaml(rng, value, indent=""):
    if not isinstance(value, list | dict) or rng.random() < 0.1:
        return f" {word(rng) if rng.random() < 0.3 else json.dumps(value)}\n"
    pairs = value.items() if isinstance(value, dict) else ((None, item) for item in value)
    return rng.choice(["\n", " # a comment\n"]) + "".join(
        indent + (f"{key}:" if key else "-") + block_yaml(rng, item, indent + "  ") for key, item in pairs
    )


def text(rng):
    words = [word(rng) for _ in range(rng.choice([5, 50, 2000]))]
    return " ".join(rng.choices(words, k=int(10 ** rng.uniform(1, 4.7)))).encode()


def json_file(rng, _):
    return json.dumps(tree(rng), indent=rng.choice([None, 2])).encode()


def yaml_file(rng, _):
    return block_yaml(rng, tree(rng)).encode()


def zlib_file(rng, _):
    return text(rng) if rng.random() < 0.4 else zlib.compress(text(rng), rng.randint(1, 9))


def zstd_file(rng, run):
    return text(rng) if rng.random() < 0.4 else run("app", text(rng))


def png_file(rng, _):
    return png(rng, rng.choice(list(CHANNELS)), 8)


def jpeg_file(rng, run):
    width, height = rng.randint(16, 120), rng.randint(16, 120)
    pixels = bytes(rng.randrange(40) + (at // 3 % width * 2) % 200 for at in range(width * height * 3))
    options = ["-quality", str(rng.randint(30, 95)), "-sample", rng.choice(["1x1", "2x1", "2x2"])]
    return run("cjpeg", b"P6\n%d %d\n255\n" % (width, height) + pixels, *options)


def damaged(rng, data):
    """Cut short, or with one byte changed."""
    at = rng.randrange(1, len(data))
    changed = bytes([data[at] ^ rng.randrange(1, 256)])
    return data[:at] if rng.random() < 0.5 else data[:at] + changed + data[at + 1 :]
