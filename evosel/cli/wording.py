"""Restate the library's notes and errors, which name Python's keywords, as options."""

import ast
import re
import shlex

_PHRASES = {
    "pass groups=...": "give --groups COLUMN.",
    "set prevent_leaks=False in the strategy": "give --set prevent_leaks=false",
    "drop it from the table first": "leave it out with --ignore",
    "`estimator`": "--estimator",
}
_OPTIONS = {
    "feature_costs": "--costs",
    "feature_groups": "--feature-group",
    "fixed_features": "--fixed-features",
    "max_cost": "--max-cost",
    "max_features": "--max-features",
    "max_instances": "--max-instances",
    "min_features": "--min-features",
    "min_per_class": "--min-per-class",
}
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_FIXED_COLUMN = re.compile(rf"pass fixed_features=\[({_QUOTED})\]")
# A quoted word is a column's name or a model's parameter, and stays as it is.
_KEYWORD = re.compile(rf"(?<![\w'\"])(?:{'|'.join(_OPTIONS)})(?![\w'\"])")
_LABEL = re.compile(r"(?:^|(?<=: ))y(?= (?:has|is|holds|must)\b)")


def as_options(sentence: str, label: str | None = None) -> str:
    """For example, `pass fixed_features=['id']` becomes `give --fixed-features id`.

    With the name of the `label`, a sentence about `y` names that column and `--target` instead.
    """
    if label is not None and _LABEL.search(sentence):
        sentence = _LABEL.sub(lambda _: f"the label {label!r}", sentence)
        sentence = f"{sentence.rstrip('.')} (--target names another column)"
    sentence = _FIXED_COLUMN.sub(
        lambda match: f"give --fixed-features {shlex.quote(ast.literal_eval(match[1]))}", sentence
    )
    for phrase, restated in _PHRASES.items():
        sentence = sentence.replace(phrase, restated)
    return _KEYWORD.sub(lambda match: _OPTIONS[match[0]], sentence)
