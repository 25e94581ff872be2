"""A saved subset predicts as the model that was saved, here and in a reader written apart."""

import itertools
import json
import math
import subprocess
import sys
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import Ridge

import evosel
from evosel import SubsetModel


def table(n_rows, seed):
    rng = np.random.default_rng(seed)

    def with_gaps(values):
        return pd.Series(values).mask(rng.random(n_rows) < 0.15)

    X = pd.DataFrame(
        {
            "dropped": rng.normal(size=n_rows),
            "größe": with_gaps(rng.lognormal(size=n_rows)),
            "city": with_gaps(rng.choice(["Oslo", "02139", 'a "b"', f"new {seed}"], n_rows)),
            "member": rng.random(n_rows) < 0.4,
            "day": with_gaps(pd.to_datetime(rng.integers(0, 10**9, n_rows), unit="s")),
            "wait": pd.to_timedelta(rng.integers(0, 10**6, n_rows), unit="s"),
            "grade": pd.Categorical(rng.integers(1, 4, n_rows)),
            "constant": 1.0 + seed,
            "empty": np.nan,
        }
    )
    return X, pd.Series(rng.choice(["no", "yes", "maybe"], n_rows), name="answer")


X, y = table(90, 0)
NEW = table(60, 1)[0]
FEATURES, INSTANCES = X.columns != "dropped", np.arange(90) % 3 == 0


@pytest.fixture
def path(tmp_path):
    SubsetModel(X, y, FEATURES, INSTANCES, scaling="robust").save(tmp_path / "subset.json")
    return tmp_path / "subset.json"


def scaled(cell, rule):
    """The rules of docs/saved-subsets.md, with no help from evosel or NumPy."""
    if rule["kind"] == "ignored":
        return 0
    if cell is None:
        return rule["gap"]
    if rule["kind"] == "category":
        return rule["levels"].index(cell) if cell in rule["levels"] else -1
    if "knots" not in rule:
        return (cell - rule["shift"]) / rule["scale"]
    points = list(zip(rule["knots"], rule["scaled"], strict=True))
    for (x0, y0), (x1, y1) in itertools.pairwise(points):
        if x0 <= cell < x1:
            return y0 + (y1 - y0) * (cell - x0) / (x1 - x0)
    return points[0][1] if cell < points[0][0] else points[-1][1]


def distance(first, second, saved):
    kinds = [rule["kind"] for rule in saved["scaling"]]
    columns = list(zip(first, second, saved["weights"], kinds, strict=True))
    a = [x * weight for x, _, weight, kind in columns if kind in ("number", "date")]
    b = [x * weight for _, x, weight, kind in columns if kind in ("number", "date")]
    if saved["metric"] == "cosine":
        a, b = ([*(x / (math.hypot(*v) or 1) for x in v), float(not any(v))] for v in (a, b))
    differences = [x - z for x, z in zip(a, b, strict=True)]
    differences += [weight for x, z, weight, kind in columns if kind == "category" and x != z]
    return sum(abs(d) if saved["metric"] == "manhattan" else d * d for d in differences)


def independent_prediction(file, record):
    saved = file["classifier"]
    cells = [record[column["name"]] for column in file["columns"]]
    point = [scaled(cell, rule) for cell, rule in zip(cells, saved["scaling"], strict=True)]
    order = sorted(
        range(len(saved["rows"])), key=lambda i: distance(point, saved["rows"][i], saved)
    )
    votes = Counter(saved["labels"][i] for i in order[: saved["n_neighbors"]])
    return saved["classes"][min(votes, key=lambda label: (-votes[label], label))]


def as_records(frame):
    seconds = {
        "day": (frame.day - pd.Timestamp(0)).dt.total_seconds(),
        "wait": frame.wait.dt.total_seconds(),
    }
    plain = frame.assign(**seconds).astype(object)
    return plain.where(plain.notna(), None).to_dict("records")


@pytest.mark.parametrize(
    ("scaling", "metric", "n_neighbors", "weighted"),
    [
        ("robust", "euclidean", 1, False),
        ("minmax", "euclidean", 4, True),
        ("standard", "manhattan", 3, True),
        ("standard", "cosine", 2, True),
        (None, "manhattan", 1, False),
    ],
)
def test_a_reader_in_plain_python_predicts_as_the_model(
    scaling, metric, n_neighbors, weighted, tmp_path
):
    weights = np.random.default_rng(0).random(X.shape[1]) if weighted else None
    rule = {"scaling": scaling, "metric": metric, "n_neighbors": n_neighbors, "weights": weights}
    model = SubsetModel(X, y, FEATURES, INSTANCES, **rule)
    model.save(path := tmp_path / "subset.json")
    file, loaded = json.loads(path.read_text("utf-8")), SubsetModel.load(path)
    expected = [independent_prediction(file, record) for record in as_records(NEW)]
    assert len(set(expected)) == 3
    assert model.predict(NEW).tolist() == loaded.predict(NEW).tolist() == expected
    np.testing.assert_array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))


def test_a_vote_of_several_models_is_saved_whole(tmp_path):
    masks = [X.columns.isin(names) for names in (["day", "city"], ["größe"], ["wait", "city"])]
    voters = [SubsetModel(X, y, mask, np.roll(INSTANCES, i)) for i, mask in enumerate(masks)]
    SubsetModel.voting(voters, [1, 1.5, 1]).save(path := tmp_path / "subset.json")
    file, loaded, expected = json.loads(path.read_text("utf-8")), SubsetModel.load(path), []
    for record in as_records(NEW):
        totals = Counter()
        for voter in file["classifier"]["voters"]:
            alone = {"columns": [file["columns"][i] for i in voter["columns"]], "classifier": voter}
            totals[independent_prediction(alone, record)] += voter["votes"]
        expected.append(max(totals, key=totals.get))
    assert loaded.feature_names == ["größe", "city", "day", "wait"]
    assert loaded.predict(NEW).tolist() == expected
    first, second, third = (voter.predict(NEW) for voter in voters)
    assert np.where(first == third, first, second).tolist() == expected


def test_a_search_saves_the_classifier_that_it_scored(wine, tmp_path):
    strategy = evosel.Strategy.preset("auto").replace(metric="manhattan", generations=2)
    model = evosel.SubsetClassifier(strategy=strategy, random_state=0).fit(*wine)
    model.model_.save(path := tmp_path / "subset.json")
    loaded = SubsetModel.load(path)
    assert loaded.classifier.metric == "manhattan"
    for rows in wine[0], wine[0][:, model.support_]:
        np.testing.assert_array_equal(loaded.predict(rows), model.predict(wine[0]), strict=True)


def test_the_file_names_the_columns_their_types_and_the_target(path):
    loaded = SubsetModel.load(path)
    assert (json.loads(path.read_text("utf-8"))["format"], loaded.target_name) == (1, "answer")
    assert list(loaded.column_types) == loaded.feature_names == list(X.columns[1:])
    types = ["number", "text", "boolean", "date", "duration", "number", "number", "text"]
    assert list(loaded.column_types.values()) == types
    assert set(loaded.levels["city"]) == set(X.city.dropna())


def test_saving_what_was_loaded_gives_the_same_file(path, tmp_path):
    SubsetModel.load(path).save(again := tmp_path / "again.json")
    assert again.read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.drop(columns="dropped").iloc[:, ::-1],
        lambda frame: frame.assign(answer="?", dropped="text now"),
        lambda frame: frame.astype({"grade": float, "member": int, "city": "category"}),
        lambda frame: frame.assign(empty="text now", day=frame.day.dt.tz_localize("UTC")),
        lambda frame: pl.DataFrame(frame.astype(object).where(frame.notna(), None).to_dict("list")),
    ],
)
def test_columns_are_found_by_name_in_any_order_and_dtype(path, change):
    loaded = SubsetModel.load(path)
    np.testing.assert_array_equal(loaded.predict(change(NEW)), loaded.predict(NEW))
    assert list(loaded.transform(change(NEW)).columns) == loaded.feature_names


def test_a_column_of_gaps_alone_has_no_type(path):
    loaded, gaps = SubsetModel.load(path), NEW[NEW.city.isna()]
    np.testing.assert_array_equal(loaded.predict(gaps.assign(city=np.nan)), loaded.predict(gaps))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns=["city", "day"]), "lacks the kept columns 'city', 'day'"),
        (lambda frame: frame.assign(city=2139), "'city' held text .* now it holds numbers"),
        (lambda frame: frame.assign(größe="tall"), "'größe' held numbers .* now it holds text"),
        (lambda frame: frame.assign(day=5), "'day' held dates"),
        (lambda frame: frame.rename(columns={"dropped": "city"}).iloc[:, ::-1], "named 'city'"),
        (lambda frame: frame.to_numpy()[:, :3], "X has 3 columns, but training had 9"),
    ],
)
@pytest.mark.parametrize("method", ["predict", "transform"])
def test_a_missing_column_or_a_changed_type_is_named(path, change, message, method):
    with pytest.raises(ValueError, match=message):
        getattr(SubsetModel.load(path), method)(change(NEW))


@pytest.mark.parametrize("names", [[400, 410, 420], [2, 0, 1], [("p", 1), ("p", 2), ("q", 1)]])
@pytest.mark.parametrize("classes", [[True, False], [3, 7], [0.5, 1.5], ["1", "2"]])
def test_names_and_classes_of_any_type_come_back(names, classes, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).random((20, 3)), columns=pd.Index(names))
    labels = np.resize(classes, 20)
    SubsetModel(frame, labels).save(path := tmp_path / "subset.json")
    loaded = SubsetModel.load(path)
    assert loaded.feature_names == names
    assert list(map(repr, loaded.predict(frame.iloc[:, ::-1]).tolist())) == list(
        map(repr, labels.tolist())
    )


def test_for_the_users_own_model_the_file_holds_the_columns(tmp_path):
    model = SubsetModel(X, X.dropped, X.columns.isin(["city", "member"]), estimator=Ridge())
    model.reading = {"missing": ["-999"]}
    model.save(path := tmp_path / "subset.json")
    loaded = SubsetModel.load(path)
    pd.testing.assert_frame_equal(loaded.transform(NEW), NEW[["city", "member"]])
    assert (loaded.predicts, loaded.reading) == (False, model.reading)
    with pytest.raises(ValueError, match="holds only the kept columns"):
        loaded.predict(NEW)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.update(format=2), "format 2.*upgrade"),
        (lambda file: file.clear(), "not a saved subset"),
        (lambda file: file.pop("classifier"), "lacks 'classifier'"),
        (lambda file: file["columns"].pop(), "for each of its columns"),
        (lambda file: file["columns"][0].update(type="code"), "unknown type 'code'"),
        (lambda file: file["classifier"]["rows"].pop(), "a label for each row"),
        (lambda file: file["classifier"]["classes"].pop(), "position among the classes"),
        (lambda file: file["classifier"].update(metric="taxi"), "taxi"),
        (lambda file: file["classifier"].update(n_neighbors=0), "n_neighbors"),
        (lambda file: file["classifier"].update(weights=[1]), "a weight"),
        (lambda file: file["classifier"]["rows"][0].__setitem__(0, None), "damaged"),
    ],
)
def test_a_damaged_file_is_refused_by_name(path, damage, message):
    damage(file := json.loads(path.read_text("utf-8")))
    path.write_text(json.dumps(file))
    with pytest.raises(ValueError, match=message) as caught:
        SubsetModel.load(path)
    assert str(path) in str(caught.value)


def test_a_cut_file_is_refused(path):
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match="not JSON"):
        SubsetModel.load(path)


def test_loading_does_not_wait_for_scikit_learn(path):
    code = (
        "import sys, evosel; evosel.SubsetModel.load(sys.argv[1]); print('sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "False\n"
