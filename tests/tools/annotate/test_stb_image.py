"""stb_image, minimized for PNG."""

import itertools
import random
import shutil
import struct
import zlib

import pytest

from annotate.study import Study
from commands.support import run

FILES = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.22)
        project(Stb C)
        add_library(stb SHARED stb.c)
        target_link_libraries(stb m)
        add_executable(decode decode.c)
        target_link_libraries(decode stb)""",
    "stb.c": '#define STB_IMAGE_IMPLEMENTATION\n#include "stb_image.h"\n',
    "decode.c": r"""#include <stdio.h>
        #include "stb_image.h"
        int main(int argc, char** argv) {
          for (int i = 1; i < argc; ++i) {
            int width, height, channels;
            unsigned char* pixels = stbi_load(argv[i], &width, &height, &channels, 4);
            if (pixels) fwrite(pixels, 4, (size_t)width * height, stdout);
            else printf("error: %s\n", stbi_failure_reason());
            stbi_image_free(pixels);
          }
          return 0;
        }""",
}
WRITER = """#define STB_IMAGE_WRITE_IMPLEMENTATION
    #include <stb/stb_image_write.h>
    int main(void) {
      static unsigned char p[32 * 32 * 3] = {1, 2, 3};
      return !(stbi_write_jpg("a.jpg", 32, 32, 3, p, 90) && stbi_write_bmp("a.bmp", 32, 32, 3, p) &&
               stbi_write_tga("a.tga", 32, 32, 3, p));
    }"""
CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
DEPTHS = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}
ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]


def png(rng, colour, depth, interlaced=False, level=6, transparent=False, side=40):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    width, height = rng.randint(side // 4, side), rng.randint(side // 4, side)
    rows = []
    for x, y, across, down in ADAM7 if interlaced else [(0, 0, 1, 1)]:
        size = (len(range(x, width, across)) * CHANNELS[colour] * depth + 7) // 8
        rows += [
            bytes([rng.randrange(5), *rng.choices(range(9), k=size)]) for _ in range(y, height, down) if size
        ]
    chunks = [chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced))]
    chunks += [chunk(b"PLTE", rng.randbytes(3 << depth))] if colour == 3 else []
    chunks += [chunk(b"tRNS", bytes(2 * CHANNELS[colour]))] if transparent and colour < 4 else []
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        [*chunks, chunk(b"IDAT", zlib.compress(b"".join(rows), level)), chunk(b"IEND", b"")]
    )


def commands(study, label, images):
    for number, image in enumerate(images):
        (study.inputs / f"{label}{number}.png").write_bytes(image)
        yield ["decode", f"{label}{number}.png"]


@pytest.fixture(scope="module")
def study(cc, build_dir):
    study = Study(cc, build_dir / "annotate/stb_image", "lib/libstb.so", ("-DCMAKE_C_FLAGS_RELEASE=-O2",))
    study.source.mkdir()
    shutil.copy("/usr/include/stb/stb_image.h", study.source)
    for name, text in FILES.items():
        (study.source / name).write_text(text)
    rng = random.Random(1)
    study.build_untouched()
    study.minimize(
        commands(
            study,
            "seen",
            [png(rng, colour, 8, side=side) for colour, side in itertools.product(CHANNELS, (8, 400))],
        )
    )
    return study


def test_it_shrinks(study):
    assert study.shrinks_by("careful") >= 2.2
    assert study.shrinks_by("aggressive") >= 2.8


def test_damaged_files_get_the_librarys_own_error(study):
    rng = random.Random(2)
    whole = [png(rng, rng.choice(list(CHANNELS)), 8) for _ in range(100)]
    cut = [image[: rng.randrange(8, len(image) - 12)] for image in whole[:50]]
    flipped = [
        image[:at] + bytes([image[at] ^ 0x10]) + image[at + 1 :]
        for image in whole[50:]
        for at in [rng.randrange(24, len(image))]
    ]
    damaged = list(commands(study, "damaged", cut + flipped))

    assert study.compare("damaged", damaged)["careful"] == {"same": 100}
    assert all(study.run("careful", command).stdout.startswith(b"error: ") for command in damaged[:50])


def test_other_pngs_give_the_same_pixels_or_a_named_stop(study):
    rng = random.Random(3)
    kinds = [rng.choice(list(CHANNELS)) for _ in range(300)]
    images = [
        png(
            rng, kind, rng.choice(DEPTHS[kind]), rng.random() < 0.2, rng.choice((0, 1, 9)), rng.random() < 0.2
        )
        for kind in kinds
    ]

    counts = study.compare("unseen", commands(study, "unseen", images))

    assert counts["careful"]["same"] > counts["aggressive"]["same"] > 0


def test_a_jpeg_stops_with_the_name_of_the_gate(study):
    run("cc", "-xc", "-", "-o", "write", "-lm", input=WRITER, cwd=study.inputs)
    run("./write", cwd=study.inputs)

    assert study.compare("formats", [["decode", f"a.{kind}"] for kind in ("jpg", "bmp", "tga")])[
        "careful"
    ] == {"stopped": 3}
    assert b"gate 'stb_image.h:stbi__" in study.run("careful", ["decode", "a.jpg"]).stderr
