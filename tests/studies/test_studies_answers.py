"""A study's statistics, report and plots, and the file that describes one."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import evosel
from evosel.studies import ablate_file, statistics

SHORT = evosel.Strategy.preset("ishibuchi").replace(population_size=10, generations=20)
VARY = {"mutation": ["bit_flip", "biased"], "crossover": ["uniform", "one_point"]}
AWKWARD = ["$x^$", "=1+1", "a|b", "<b>_c_"]


def table_of(seed):
    y = np.arange(60) % 2
    return pd.DataFrame(
        np.random.default_rng(seed).normal(y[:, None], 1, (60, 4)), columns=AWKWARD
    ), y


@pytest.fixture(scope="module")
def study():
    datasets = {f"set {seed}": table_of(seed) for seed in range(8)}
    return evosel.ablate(SHORT, VARY, datasets=datasets, repeats=3, random_state=0)


def test_effects_across_data_sets_match_a_direct_calculation(study):
    means = study.runs.pivot_table("instance_fraction", "dataset", ["mutation", "crossover"])
    by_crossover = means["biased"] - means["bit_flip"]
    expected = by_crossover.mean(axis=1), by_crossover["one_point"] - by_crossover["uniform"]
    found = (
        study.effects("instance_fraction").iloc[0],
        study.interactions("instance_fraction").iloc[0],
    )
    for row, differences in zip(found, expected, strict=True):
        assert row["effect"] == pytest.approx(differences.mean())
        interval = stats.ttest_1samp(differences, 0).confidence_interval()
        assert (row["low"], row["high"]) == pytest.approx(interval)
    assert found[0]["p"] == pytest.approx(stats.wilcoxon(expected[0]).pvalue)
    assert found[0]["p_holm"] == pytest.approx(3 * found[0]["p"]) and found[0]["significant"]


def test_within_a_data_set_the_variance_is_corrected_for_overlap(study):
    runs = study.runs[study.runs["dataset"] == "set 0"]
    means = runs.pivot_table("instances", "repeat", "mutation")
    plain = stats.ttest_rel(means["biased"], means["bit_flip"]).statistic
    corrected = plain * np.sqrt((1 / 3) / (1 / 3 + 20 / 40))
    row = study.effects("instances", per_dataset=True).iloc[0]
    assert row["p"] == pytest.approx(2 * stats.t.sf(abs(corrected), 2))


def test_new_seeds_on_one_split_are_not_counted_as_evidence():
    cv = [(range(40), range(40, 60))]
    study = evosel.ablate(SHORT, VARY, datasets=[table_of(0)], cv=cv, repeats=4, random_state=0)
    assert study.effects()["n"].tolist() == [1, 1] and "No effect could be tested" in str(study)


def test_ranks_match_scipy(study):
    means = study.runs.pivot_table("test_accuracy", "dataset", "variant").round(12)
    ranking = study.ranks()
    expected = stats.rankdata(-means, axis=1).mean(axis=0)
    assert ranking.ranks[means.columns].tolist() == pytest.approx(expected)
    assert ranking.p == pytest.approx(stats.friedmanchisquare(*means.to_numpy().T).pvalue)
    # Demšar (2006), table 5: q is 2.850 for six classifiers.
    assert ranking.critical_difference == pytest.approx(2.850 * np.sqrt(42 / 48), abs=1e-3)


def test_holm_by_hand():
    adjusted = statistics.holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6]))
    np.testing.assert_allclose(adjusted, [0.09, np.nan, 0.04, 0.09, 0.6])


def test_equal_strategies_are_seldom_called_different():
    """Each of two rules is right on a random 80% of the rows, so only the sample favours one."""
    rng, trials = np.random.default_rng(0), 1000
    corrected = uncorrected = across = 0
    for _ in range(trials):
        lead = np.subtract(*(rng.random((2, 90)) < 0.8).astype(float))
        differences = rng.permuted(np.tile(lead, (20, 1)), axis=1)[:, :30].mean(axis=1)
        corrected += statistics.corrected_t(differences, 30 / 60).p < 0.05
        uncorrected += statistics.corrected_t(differences, 0).p < 0.05
    for _ in range(trials // 2):
        across += statistics.wilcoxon(rng.integers(-4, 5, 12) / 50).p < 0.05
    assert corrected / trials < 0.07 < 0.4 < uncorrected / trials
    assert 0 < across / (trials // 2) < 0.06


def test_identical_variants_do_not_differ():
    vary = {"mutation": ["biased", "biased"]}
    study = evosel.ablate(SHORT, vary, datasets=[table_of(0)], repeats=2, random_state=0)
    assert study.effects().loc[0, ["effect", "p", "significant"]].tolist() == [0, 1, False]
    assert statistics.corrected_t(np.array([0.02, 0.02]), 0.5).p == 0.5


def test_stability_and_frequency(study):
    runs = study.runs.query("dataset == 'set 1' and variant == 'random search'")
    kept = np.array([np.isin(AWKWARD, names) for names in runs["kept_features"]])
    frequency = study.feature_frequency("set 1")["random search"]
    assert frequency.to_dict() == dict(zip(AWKWARD, kept.mean(axis=0), strict=True))
    expected = 1 - kept.var(axis=0, ddof=1).mean() / (kept.mean() * (1 - kept.mean()))
    assert study.stability().loc["set 1", "random search"] == pytest.approx(expected)
    by_chance = np.random.default_rng(0).random((30, 200)) < 0.2
    assert abs(statistics.stability(by_chance.mean(axis=0), 30)) < 0.02


def test_the_report_opens_with_what_mattered(study):
    opening = study.report().split("## ")[1]
    effect = study.effects("instance_fraction")["effect"][0]
    assert opening.startswith("What mattered")
    assert f"bit_flip, lowers the share of instances kept by {-100 * effect:.1f} points" in opening


def test_the_plots_show_the_numbers(study):
    axes = study.plot.effects().axes[0]
    expected = [*study.effects()["effect"], *study.interactions()["effect"]]
    assert axes.collections[1].get_offsets()[:, 0].tolist() == pytest.approx(
        100 * np.array(expected)
    )
    line = study.plot.convergence("set 0").axes[0].lines[0]
    runs = study.runs[
        (study.runs["dataset"] == "set 0") & (study.runs["variant"] == line.get_label())
    ]
    assert line.get_xydata()[-1].tolist() == [210, runs["search_fitness"].median()]
    labels = study.plot.critical_difference().axes[0].get_yticklabels()
    assert labels[0].get_text().endswith(study.ranks().ranks.index[0])


STUDY_FILE = """
strategy = {preset = "ishibuchi", population_size = 10, generations = 3}
repeats = 2
seed = 0
estimator = {model = "GaussianNB"}

[datasets."=$a|b$"]
path = "data/mine.csv"
target = "Label"
groups = "patient"

[vary]
mutation = [{name = "bit_flip", rate = 0.1}, "none"]
"""


@pytest.fixture
def study_file(tmp_path):
    X, y = table_of(0)
    frame = X.assign(label=pd.Series(y, dtype="Int64").mask(X.index == 0), patient=X.index // 2)
    (tmp_path / "data").mkdir()
    frame.to_csv(tmp_path / "data/mine.csv", index=False, sep=";")
    (tmp_path / "study.toml").write_text(STUDY_FILE)
    return tmp_path / "study.toml"


def test_a_study_file_writes_its_report_with_text_kept_as_text(study_file):
    study = ablate_file(study_file)
    folder = study_file.parent / "study-results"
    runs, report = pd.read_csv(folder / "runs.csv"), (folder / "report.md").read_text()
    assert study.output == folder and study.failures.empty
    assert runs["test_accuracy"].tolist() == pytest.approx(study.runs["test_accuracy"].tolist())
    whole = runs[runs["variant"] == "no selection"].iloc[0]
    assert json.loads(whole["kept_features"]) == AWKWARD
    rows = set(json.loads(whole["kept_instances"]))  # data rows, of which row 0 has no label
    assert 0 not in rows and all(row ^ 1 in rows for row in rows - {1})
    assert set(runs["dataset"]) == {"'=$a|b$"} and r"=\$a\|b\$" in report
    assert "'=1+1" in pd.read_csv(folder / "features.csv")["feature"].tolist()
    pictures = sorted(folder.glob("plots/*.png"))
    assert len(pictures) == 4 and all(f"(plots/{path.name})" in report for path in pictures)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("repeats", "repeat", "'repeat'.*Did you mean 'repeats'"),
        ("generations", "generation", "'generation'"),
        ("target", "tagret", "'tagret'"),
        ("mutation =", "mutations =", "'mutations'"),
        ("rate =", "rat =", "'rat'"),
        ("[vary]", "[very]", "'very'"),
        ("GaussianNB", "GausianNB", "'GausianNB'"),
        ('"patient"', '"patent"', "'patent'"),
        ('path = "data/mine.csv"\ntarget = "Label"', 'name = "wien"', "'wien'.*'wine'"),
        ("[vary]", "[vary]\nrepeats = 3", "unknown factor 'repeats'"),
    ],
)
def test_a_typo_is_named_before_anything_runs(study_file, right, wrong, message):
    study_file.write_text(STUDY_FILE.replace(right, wrong))
    with pytest.raises(ValueError, match=message):
        ablate_file(study_file)
    assert not (study_file.parent / "study-results").exists()
