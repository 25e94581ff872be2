"""Make the model that `--estimator` names.

An import path runs the code that it names, so only the command line takes one, and never a file.
"""

import importlib
import pkgutil
from typing import Any

from evosel.cli.inputs import parse_value
from evosel.files.names import near_names
from evosel.strategy import plain

# These libraries would otherwise print, or make a folder, for each of hundreds of fits.
_QUIET: dict[str, dict[str, Any]] = {
    "lightgbm": {"verbose": -1},
    "catboost": {"silent": True, "allow_writing_files": False},
}
_VERBOSITY = {"verbose", "verbosity", "silent", "logging_level"}
# For the hint to someone who types only the class's name.
_WELL_KNOWN = {
    f"{prefix}{kind}": f"{library}.{prefix}{kind}"
    for library, prefix in [("lightgbm", "LGBM"), ("xgboost", "XGB"), ("catboost", "CatBoost")]
    for kind in ("Classifier", "Regressor")
}


def load_estimator(text: str) -> Any:
    """From a scikit-learn name, an import path, or a TOML table such as `{model="SVC", C=10}`."""
    value = parse_value(text)
    if isinstance(value, str) and "(" in value:
        raise ValueError(
            f"--estimator takes parameters as in '{{model=\"SVC\", C=10}}', and not as in {text!r}"
        )
    model = _build({"model": value} if isinstance(value, str) else value)
    if not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise ValueError(
            "--estimator takes a classifier or a regressor, such as SVC or "
            f"lightgbm.LGBMClassifier, not {text!r}"
        )
    return model


def default_model(regression: bool) -> Any:
    """A model that needs no tuning or scaling, finds curves, and reads gaps as they are."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    return HistGradientBoostingRegressor() if regression else HistGradientBoostingClassifier()


def _build(value: Any) -> Any:
    """The value, with each table that has a `model` made into that model."""
    if isinstance(value, list):
        return [_build(item) for item in value]
    if not isinstance(value, dict):
        return plain.from_plain(value)
    parameters = {key: _build(item) for key, item in value.items() if key != "model"}
    if "model" not in value:
        return parameters
    name = str(value["model"])
    if "." not in name:
        return _from_scikit_learn(name, parameters)
    quiet = _QUIET.get(name.partition(".")[0], {})
    if parameters.keys() & _VERBOSITY:
        quiet = {key: item for key, item in quiet.items() if key not in _VERBOSITY}
    return _import_model(name)(**quiet | parameters)


def _from_scikit_learn(name: str, parameters: dict[str, Any]) -> Any:
    if name in _WELL_KNOWN:
        raise ValueError(
            f"--estimator: scikit-learn has no model {name!r}. Did you mean {_WELL_KNOWN[name]!r}?"
        )
    if name not in plain.known_models():
        raise ValueError(
            f"--estimator: scikit-learn has no model {name!r}."
            f"{near_names(name, list(plain.known_models()))} Another library's model goes by its "
            "import path, such as lightgbm.LGBMClassifier"
        )
    return plain.from_plain({"model": name, **parameters})


def _import_model(path: str) -> type:
    module_name, _, name = path.rpartition(".")
    if not all(part.isidentifier() for part in path.split(".")):
        raise ValueError(f"--estimator: {path!r} is not an import path")
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        absent = error.name or module_name
        installed = [found.name for found in pkgutil.iter_modules()]
        hint = "" if "." in absent else near_names(absent, installed)
        raise ValueError(f"--estimator: the module {absent!r} is not installed.{hint}") from None
    model: Any = getattr(module, name, None)
    if not _is_model(model):
        models = [other for other, value in vars(module).items() if _is_model(value)]
        hint = near_names(name, models)
        raise ValueError(f"--estimator: {module_name} has no model {name!r}.{hint}")
    return model


def _is_model(value: Any) -> bool:
    return isinstance(value, type) and hasattr(value, "fit")
