"""Other people's applications, unchanged from their wheels. --peer runs each on onnxruntime too."""

import json
import os
import re
import shutil
import sys
import wave
from pathlib import Path

import huggingface_hub
import onnx
import pytest

from commands.support import report, run

pytestmark = pytest.mark.slow
CACHE = Path(os.environ.get("WHITTLE_CACHE") or Path.home() / ".cache/whittle")
SENTENCE = "The quick brown fox jumps over the lazy dog."
VAD = """from faster_whisper import decode_audio
from faster_whisper.vad import get_speech_timestamps
print(get_speech_timestamps(decode_audio("speech.wav")))
"""


@pytest.fixture(scope="module")
def programs():
    folder, wanted = CACHE / "applications", Path(__file__).with_name("applications.txt")
    done = folder / wanted.name
    if not done.exists() or done.read_text() != wanted.read_text():
        run(sys.executable, "-m", "venv", "--clear", folder)
        run(folder / "bin/pip", "install", "--requirement", wanted)
        shutil.copy(wanted, done)
    return folder / "bin"


@pytest.fixture(scope="module")
def voice():
    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    huggingface_hub.hf_hub_download("rhasspy/piper-voices", f"{name}.json")
    return Path(huggingface_hub.hf_hub_download("rhasspy/piper-voices", name))


@pytest.fixture
def minimize(cc):
    def build(*command, **options):
        result = report(
            cc("cc-build", "--api", "onnxruntime", "--peer", "-o", "pkg", "--json", "--", *command, **options)
        )
        assert (
            result["verify"]["against"] == ["the full build", "onnxruntime"] and result["verdict"] == "pass"
        )
        print(result["size"]["remarks"])

    return build


def on_package(*command, **options):
    return run(*command, env=os.environ | {"PYTHONPATH": "pkg/python"}, **options).stdout


def speak(programs, voice):
    """Without noise, since no two runtimes draw the same."""
    return (
        programs / "piper",
        "--model",
        voice,
        "--noise-scale",
        "0",
        "--noise-w-scale",
        "0",
        "-f",
        "speech.wav",
    )


@pytest.fixture
def speech(programs, voice):
    """At 16 kHz, with silence around it."""
    run(*speak(programs, voice), input=SENTENCE)
    script = "import faster_whisper as f; (f.decode_audio('speech.wav') * 32767).astype('h').tofile('raw')"
    run(programs / "python", "-c", script)
    with wave.open("speech.wav", "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(bytes(48_000) + Path("raw").read_bytes() + bytes(48_000))


def test_piper(minimize, programs, voice):
    minimize(*speak(programs, voice), input=SENTENCE)

    assert Path("speech.wav").stat().st_size > 80_000


def test_rapidocr_as_the_readme_shows_it(repo, build_dir, programs):
    shutil.copy(repo / "examples/ocr/ocr.py", ".")
    script = re.search(r"(?s)```sh\n(cc-build --api.*?)```", (repo / "README.md").read_text())[1]

    printed = run(
        "bash", "-euc", script, env=os.environ | {"PATH": f"{programs}:{build_dir}/bin:{os.environ['PATH']}"}
    ).stdout

    print(printed)
    assert "against the full build and onnxruntime" in printed and "1,284.50" in printed


def test_faster_whispers_voice_detector(minimize, programs, speech):
    minimize(programs / "python", "-c", VAD)

    assert "'start': " in on_package(programs / "python", "-c", VAD)


def test_sherpas_voice_detector(minimize, programs, speech):
    run(programs / "pip", "install", "--no-deps", "--target", "silero", "silero-vad==6.3")

    minimize(
        programs / "sherpa-onnx-vad",
        "--silero-vad-model=silero/silero_vad/data/silero_vad.onnx",
        "speech.wav",
        "cut.wav",
    )

    assert 50_000 < Path("cut.wav").stat().st_size < Path("speech.wav").stat().st_size


def test_sherpas_speech(minimize, programs, voice):
    """Its instructions for a Piper voice add metadata to the model, and list tokens and words in files."""
    settings = json.loads(Path(f"{voice}.json").read_text())
    model = onnx.load(voice)
    facts = {
        "model_type": "vits",
        "comment": "piper",
        "language": "English",
        "voice": "en-us",
        "has_espeak": "1",
    }
    onnx.helper.set_model_props(
        model, facts | {"n_speakers": "1", "sample_rate": str(settings["audio"]["sample_rate"])}
    )
    onnx.save(model, "voice.onnx")
    Path("tokens.txt").write_text(
        "".join(f"{token} {ids[0]}\n" for token, ids in settings["phoneme_id_map"].items() if len(token) == 1)
    )
    Path("lexicon.txt").write_text("let l \u025b t\nme m i\nsee s i\nten t \u025b n\nnets n \u025b t s\n")
    options = (
        "--vits-model=voice.onnx",
        "--vits-tokens=tokens.txt",
        "--vits-lexicon=lexicon.txt",
        "--output-filename=speech.wav",
    )

    minimize(
        programs / "sherpa-onnx-offline-tts",
        *options,
        "--vits-noise-scale=0",
        "--vits-noise-scale-w=0",
        "let me see ten nets",
    )

    assert Path("speech.wav").stat().st_size > 22_050  # half a second
