"""The list of models. A recipe writes a model to the path it is given and returns inputs for it."""

from dataclasses import dataclass

# How far two runtimes may disagree, as a share of an output's range.
FLOAT_TOLERANCE = 1e-4
# One rounding that flips moves a value by a whole step, and later layers spread it. On both int8 models,
# onnxruntime with and without its optimizer disagrees with itself by 0.009, and with fp32 by over 0.03.
INT8_TOLERANCE = 0.02
# SmolLM2 rounds to bytes before each of its 151 products. onnxruntime disagrees with itself by 0.024 there
# when the epsilons change by a ten-thousandth. A test compares the model without that rounding too.
DEEP_INT8_TOLERANCE = 0.05
# Two units in the last place of an f16. onnxruntime rounds between some operators, where Whittle does not.
HALF_TOLERANCE = 2e-3
# Piper's flows and the text detector's last Sigmoid magnify rounding. With and without its optimizer,
# onnxruntime disagrees with itself by 7e-5 and 5e-5 there.
STEEP_TOLERANCE = 4e-4


@dataclass(frozen=True)
class Recipe:
    summary: str
    function: str  # "module:function", imported late so that torch is only loaded where it is used
    arguments: tuple[str, ...] = ()
    source: str | None = None  # the model that this one is made from
    tolerance: float = FLOAT_TOLERANCE

    @property
    def needs_torch(self) -> bool:
        if self.source:
            return CATALOG[self.source].needs_torch
        return self.runs_in_torch

    @property
    def runs_in_torch(self) -> bool:
        return self.function.startswith("torch_")


LIGHT = (
    "bvlc_alexnet",
    "densenet121",
    "inception_v1",
    "inception_v2",
    "resnet50",
    "shufflenet",
    "squeezenet",
    "vgg19",
    "zfnet512",
)

# Their inputs and outputs may be strings and maps, so they have tests of their own.
CLASSICAL: dict[str, Recipe] = {
    **{
        f"sklearn_{name}": Recipe(f"{summary}; skl2onnx", "classical:pipeline", (name,))
        for name, summary in {
            "logistic": "imputer, scaler and logistic regression",
            "ridge": "normalizer and ridge regression",
            "svc": "scaler and support vector classifier",
            "svr": "scaler and support vector regressor",
            "forest": "random forest of three classes",
            "binary_forest": "random forest of two classes",
            "boosting": "gradient boosting",
            "knn": "scaler and nearest neighbours",
            "mlp": "scaler and perceptron",
        }.items()
    },
    "sklearn_mixed": Recipe("one-hot strings beside numbers; skl2onnx", "classical:mixed_columns"),
    "sklearn_tfidf": Recipe("TF-IDF and logistic regression; skl2onnx", "classical:tfidf"),
    "sklearn_dictionary": Recipe("linear regression on a dict; skl2onnx", "classical:dictionary"),
    **{
        f"{library}_{task}": Recipe(
            "100 rounds, missing values; onnxmltools", "classical:boosted", (library, task)
        )
        for library in ("lightgbm", "xgboost")
        for task in ("classifier", "regressor")
    },
    "lightgbm_500": Recipe("500 trees, 10,000 rows; onnxmltools", "classical:boosted", ("lightgbm", "large")),
}


def _quantized(
    summary: str, function: str, operators: str, source: str, tolerance: float = INT8_TOLERANCE
) -> Recipe:
    return Recipe(f"{source} {summary}", f"optimized:{function}", (operators,), source, tolerance)


# Files with operators of com.microsoft. The arguments say how many of which they must have.
OPTIMIZED: dict[str, Recipe] = {
    "minilm_fused": Recipe("minilm after onnxruntime's optimizer", "optimized:minilm", source="minilm"),
    "minilm_fused_fp16": Recipe("the same in f16", "optimized:fp16", source="minilm_fused", tolerance=2e-3),
    "distilgpt2_fused": Recipe("distilgpt2 with a cache, after that optimizer", "torch_fusable:distilgpt2"),
    "whisper_encoder_fused": Recipe("whisper-tiny after that optimizer", "torch_fusable:whisper_encoder"),
    "whisper_decoder_fused": Recipe("its decoder, with caches", "torch_fusable:whisper_decoder"),
    "resnet18_saved": Recipe(
        "resnet18 as a session saves it", "optimized:saved", ("FusedConv:9",), "resnet18"
    ),
    "minilm_int8_saved": _quantized(
        "as a session saves it",
        "saved",
        "DynamicQuantizeMatMul:6 MatMulIntegerToFloat:6 FusedMatMul:6",
        "minilm_int8",
    ),
    # Here onnxruntime differs from itself by 0.029 if the scale of the embeddings moves in its last place.
    "minilm_fused_int8": _quantized(
        "in dynamic int8", "dynamic_int8", "QAttention:6 QEmbedLayerNormalization:1", "minilm_fused", 0.05
    ),
    "distilgpt2_fused_int8": _quantized(
        "in dynamic int8", "dynamic_int8", "QAttention:6", "distilgpt2_fused"
    ),
    "whisper_decoder_fused_int8": _quantized(
        "in dynamic int8", "dynamic_int8", "MultiHeadAttention:8", "whisper_decoder_fused"
    ),
    "lstm_int8": _quantized("in dynamic int8", "dynamic_int8", "DynamicQuantizeLSTM:2", "lstm"),
    "mobilenetv2_qoperator": _quantized(
        "in static int8 (QOperator)",
        "qoperator",
        "QLinearAdd:10 QLinearGlobalAveragePool:1 QGemm:1",
        "mobilenetv2",
    ),
    "mobilenetv2_int16": Recipe(
        "mobilenetv2 with 16-bit activations (QDQ)", "optimized:int16", source="mobilenetv2", tolerance=1e-3
    ),
    "kokoro_int8": Recipe("onnx-community/Kokoro-82M-v1.0-ONNX, quantized", "hub:kokoro"),
}

# More architectures, so that the benchmark is not all that gets tuned.
ASSORTED: dict[str, Recipe] = {
    **{
        name: Recipe(
            "torchvision's, with seeded weights; TorchScript exporter", "torch_vision:by_name", (name,)
        )
        for name in (
            *("resnext50_32x4d", "regnet_y_400mf", "mobilenet_v3_large", "convnext_tiny", "inception_v3"),
            *("shufflenet_v2_x1_0", "swin_t", "lraspp_mobilenet_v3_large", "mnasnet1_0", "efficientnet_v2_s"),
            *("regnet_x_800mf", "deeplabv3_mobilenet_v3_large", "googlenet", "maxvit_t", "fcn_resnet50"),
        )
    },
    **{
        name: Recipe(f"{repository}; dynamo exporter", "torch_transformers:encoder", (repository,))
        for name, repository in {
            "wav2vec2": "facebook/wav2vec2-base-960h",
            "t5_encoder": "google-t5/t5-small",
            "dinov2": "facebook/dinov2-small",
            "distilbert": "distilbert/distilbert-base-uncased",
            "flan_t5_encoder": "google/flan-t5-small",
        }.items()
    },
}

CATALOG: dict[str, Recipe] = {
    **CLASSICAL,
    "resnet50": Recipe("timm/resnet50.a1_in1k; dynamo exporter", "torch_vision:resnet50"),
    "resnet50_int8": Recipe(
        "resnet50 as onnxruntime quantizes by default (QDQ)",
        "quantize:with_defaults",
        source="resnet50",
        tolerance=INT8_TOLERANCE,
    ),
    "resnet18": Recipe("timm/resnet18.a1_in1k; TorchScript exporter", "torch_vision:resnet18"),
    "mobilenetv2": Recipe("seeded weights; TorchScript exporter", "torch_vision:mobilenetv2"),
    "mobilenetv2_int8": Recipe(
        "mobilenetv2 in static int8 (QDQ)",
        "quantize:static",
        source="mobilenetv2",
        tolerance=INT8_TOLERANCE,
    ),
    "efficientnet_b0": Recipe("seeded weights; dynamo exporter", "torch_vision:efficientnet_b0"),
    "minilm": Recipe("Xenova/all-MiniLM-L6-v2, 128 tokens", "hub:minilm", ("onnx/model.onnx",)),
    "minilm_int8": Recipe(
        "the same in dynamic int8", "hub:minilm", ("onnx/model_quantized.onnx",), tolerance=INT8_TOLERANCE
    ),
    "minilm_fp16": Recipe("minilm in f16", "compact:fp16", source="minilm", tolerance=HALF_TOLERANCE),
    "minilm_int4": Recipe(
        "minilm with MatMulNBits and GatherBlockQuantized", "compact:four_bits", ("QOperator",), "minilm"
    ),
    "minilm_bnb4": Recipe("minilm with MatMulBnb4", "compact:bnb4", source="minilm"),
    "minilm_int4_qdq": Recipe(
        "minilm with DequantizeLinear of 4-bit weights",
        "compact:four_bits",
        ("QDQ",),
        "minilm",
        INT8_TOLERANCE,
    ),
    "minilm_int8_qdq": Recipe(
        "minilm with DequantizeLinear of 8-bit weights", "compact:int8_weights", (), "minilm", INT8_TOLERANCE
    ),
    "smollm2_int4": Recipe(
        "HuggingFaceTB/SmolLM2-135M-Instruct in 4 bits; onnxruntime-genai's builder",
        "torch_chat:smollm2_int4",
        tolerance=DEEP_INT8_TOLERANCE,
    ),
    "lstm": Recipe("two layers of 256, 100 steps, seeded; TorchScript exporter", "torch_lstm:lstm"),
    "vit": Recipe("google/vit-base-patch16-224; dynamo exporter", "torch_transformers:vit"),
    "distilgpt2": Recipe(
        "distilbert/distilgpt2, 32 tokens; TorchScript exporter", "torch_transformers:distilgpt2"
    ),
    "distilgpt2_kv": Recipe(
        "the same with a key-value cache; dynamo exporter", "torch_transformers:distilgpt2_with_cache"
    ),
    "whisper_encoder": Recipe("openai/whisper-tiny; dynamo exporter", "torch_transformers:whisper_encoder"),
    "whisper_decoder": Recipe(
        "openai/whisper-tiny; TorchScript exporter", "torch_transformers:whisper_decoder"
    ),
    "piper": Recipe(
        "rhasspy/piper-voices, en_US-ljspeech-medium, without noise", "hub:piper", tolerance=STEEP_TOLERANCE
    ),
    "ppocr_det": Recipe(
        "PP-OCRv4's text detector, on a page of 640 by 640", "ppocr:detector", tolerance=STEEP_TOLERANCE
    ),
    "ppocr_rec": Recipe("its recognizer, on a line of 48 by 320", "ppocr:recognizer"),
    **OPTIMIZED,
    **ASSORTED,
    **{
        f"light_{name}": Recipe("from the onnx package, with seeded weights", "light:randomized", (name,))
        for name in LIGHT
    },
}
