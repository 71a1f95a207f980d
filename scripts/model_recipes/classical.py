"""Models of scikit-learn, LightGBM and XGBoost, trained on scikit-learn's small data sets or on seeded data.

Each is converted with the default options of skl2onnx or onnxmltools. NAME.npz holds rows that it was
not trained on, and `expected` in its metadata holds what the library that trained it predicts for them.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from skl2onnx import to_onnx
from skl2onnx.common.data_types import DictionaryType, FloatTensorType, Int64TensorType, StringTensorType
from sklearn import datasets, ensemble, feature_extraction, linear_model, neighbors, neural_network, svm
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, OneHotEncoder, StandardScaler

from .samples import Feeds

Table = tuple[NDArray[Any], NDArray[Any]]
HELD_OUT = 60


def _shuffled(data: Any, named: bool = False) -> Table:
    order = np.random.default_rng(0).permutation(len(data.target))
    targets = data.target_names[data.target] if named else data.target
    return data.data[order].astype(np.float32), targets[order]


def _with_gaps(table: Table) -> Table:
    x, y = table
    return np.where(np.random.default_rng(1).random(x.shape) < 0.1, np.float32("nan"), x), y


def _wine() -> Table:
    return _shuffled(datasets.load_wine(), named=True)


def _cancer() -> Table:
    return _shuffled(datasets.load_breast_cancer())


def _diabetes() -> Table:
    return _shuffled(datasets.load_diabetes())


def _save(path: Path, model: onnx.ModelProto, trained: Any, rows: Any) -> None:
    expected = {"prediction": trained.predict(rows).tolist()}
    if hasattr(trained, "predict_proba"):
        expected["probabilities"] = trained.predict_proba(rows).tolist()
    model.metadata_props.add(key="expected", value=json.dumps(expected))
    onnx.save(model, path)


_PIPELINES: dict[str, Callable[[], tuple[Any, Table]]] = {
    "logistic": lambda: (
        make_pipeline(SimpleImputer(), StandardScaler(), linear_model.LogisticRegression()),
        _with_gaps(_wine()),
    ),
    "ridge": lambda: (make_pipeline(Normalizer(), linear_model.Ridge()), _diabetes()),
    "svc": lambda: (make_pipeline(StandardScaler(), svm.SVC()), _wine()),
    "svr": lambda: (make_pipeline(StandardScaler(), svm.SVR(kernel="poly")), _diabetes()),
    "forest": lambda: (ensemble.RandomForestClassifier(random_state=0), _wine()),
    "binary_forest": lambda: (ensemble.RandomForestClassifier(99, random_state=0), _cancer()),
    "boosting": lambda: (ensemble.GradientBoostingClassifier(random_state=0), _cancer()),
    "knn": lambda: (make_pipeline(StandardScaler(), neighbors.KNeighborsClassifier()), _wine()),
    "mlp": lambda: (
        make_pipeline(MinMaxScaler(), neural_network.MLPClassifier(solver="lbfgs", random_state=0)),
        _wine(),
    ),
}


def pipeline(path: Path, name: str) -> Feeds:
    estimator, (x, y) = _PIPELINES[name]()
    estimator.fit(x[HELD_OUT:], y[HELD_OUT:])
    _save(path, to_onnx(estimator, x[:1]), estimator, x[:HELD_OUT])
    return {"X": x[:HELD_OUT]}


def mixed_columns(path: Path) -> Feeds:
    """An input for each column, as a data frame is converted. An unknown category is an error."""
    random = np.random.default_rng(0)
    columns: Feeds = {
        "age": _with_gaps((random.uniform(18, 80, (400, 1)).astype(np.float32), np.empty(0)))[0],
        "city": random.choice(["Oslo", "São Paulo", "Kyōto"], (400, 1)),
        "plan": random.choice(["free", "team"], (400, 1)),
        "seats": random.choice([1, 5, 20], (400, 1)),
    }
    table = np.hstack([column.astype(object) for column in columns.values()])
    y = (columns["plan"] == "team") ^ (columns["age"] > 60) | (columns["city"] == "Oslo")
    steps = [
        ("numbers", make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), [0]),
        ("words", OneHotEncoder(), [1, 2]),
        ("counts", OneHotEncoder(), [3]),
    ]
    estimator = make_pipeline(ColumnTransformer(steps), linear_model.LogisticRegression())
    estimator.fit(table[HELD_OUT:], y[HELD_OUT:, 0].astype(np.int64))
    kinds = {"f": FloatTensorType, "U": StringTensorType, "i": Int64TensorType}
    types = [(name, kinds[column.dtype.kind]([None, 1])) for name, column in columns.items()]
    _save(path, to_onnx(estimator, initial_types=types), estimator, table[:HELD_OUT])
    return {name: column[:HELD_OUT] for name, column in columns.items()}


def tfidf(path: Path) -> Feeds:
    random = np.random.default_rng(0)
    topics = {
        "sport": "The keeper saved two penalties, and United won the Cup final",
        "food": "Whisk the eggs, add flour and bake for 20 minutes",
        "travel": "Our night train to Vienna left from platform 11 on time",
    }
    everything = " ".join(topics.values()).split()
    y = random.choice(list(topics), 300)
    texts = np.array(
        [" ".join([*random.choice(topics[topic].split(), 4), *random.choice(everything, 5)]) for topic in y]
    )
    vectorizer = feature_extraction.text.TfidfVectorizer(ngram_range=(1, 2))
    estimator = make_pipeline(vectorizer, linear_model.LogisticRegression()).fit(
        texts[HELD_OUT:], y[HELD_OUT:]
    )
    model = to_onnx(estimator, initial_types=[("text", StringTensorType([None, 1]))])
    _save(path, model, estimator, texts[:HELD_OUT])
    return {"text": texts[:HELD_OUT, None]}


def dictionary(path: Path) -> Feeds:
    """Its input is a map, which has one row."""
    x, y = _diabetes()
    rows = [dict(zip(datasets.load_diabetes().feature_names, row.tolist(), strict=True)) for row in x]
    estimator = make_pipeline(feature_extraction.DictVectorizer(), linear_model.LinearRegression())
    estimator.fit(rows[1:], y[1:])
    types = [("X", DictionaryType(StringTensorType([1]), FloatTensorType([])))]
    _save(path, to_onnx(estimator, initial_types=types), estimator, rows[:1])
    return {"X/keys": np.array(list(rows[0])), "X/values": x[0]}


def boosted(path: Path, library: str, task: str) -> Feeds:
    import onnxmltools
    from onnxmltools.convert.common import data_types

    settings: dict[str, Any] = {"n_jobs": 1, "random_state": 0}
    held_out = HELD_OUT
    if task == "large":
        x, y = datasets.make_classification(30_000, 30, n_informative=20, flip_y=0.05, random_state=0)
        x, held_out = x.astype(np.float32), 10_000
        settings["n_estimators"] = 500
    elif task == "regressor":
        x, y = _with_gaps(_diabetes())
        # Its values are evenly spaced, so some lie at a threshold and change sides when that becomes f32.
        x += np.random.default_rng(2).normal(0, 1e-3, x.shape).astype(np.float32)
    else:
        x, y = _with_gaps(_cancer() if library == "lightgbm" else _shuffled(datasets.load_wine()))
    if library == "lightgbm":
        import lightgbm

        kind: Any = lightgbm.LGBMRegressor if task == "regressor" else lightgbm.LGBMClassifier
        estimator, convert = kind(verbose=-1, **settings), onnxmltools.convert_lightgbm
    else:
        import xgboost

        kind = xgboost.XGBRegressor if task == "regressor" else xgboost.XGBClassifier
        estimator, convert = kind(**settings), onnxmltools.convert_xgboost
    estimator.fit(x[held_out:], y[held_out:])
    model = convert(estimator, initial_types=[("X", data_types.FloatTensorType([None, x.shape[1]]))])
    _save(path, model, estimator, x[:held_out])
    return {"X": x[:held_out]}
