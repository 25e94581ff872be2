"""A study's statistics, its findings, its tables for a paper, and its plots."""

import itertools

import numpy as np
import pytest
from scipy import stats
from small_studies import AWKWARD, SHORT, two_classes

import evosel
from evosel.studies.analysis import statistics
from evosel.studies.design import Design, Variant
from evosel.studies.outline import Dataset, Outline

LONGER = SHORT.replace(generations=20)
VARY = {"mutation": ["bit_flip", "biased"], "crossover": ["uniform", "one_point"]}


@pytest.fixture(scope="module")
def study():
    datasets = {f"set {seed}": two_classes(seed) for seed in range(8)}
    return evosel.ablate(LONGER, VARY, datasets=datasets, repeats=3, random_state=0)


def made_up(accuracy, names, factor="strategy", datasets=None):
    """A study with these accuracies, by data set, split and variant."""
    datasets = datasets or [f"set {number}" for number in range(len(accuracy))]
    design = Design([Variant(name, {factor: name}) for name in names], {factor: names}, True)
    table = Dataset(["x"], range(9), [], [], True, 0.5, [])
    records = [
        {"dataset": datasets[dataset], "variant": names[variant], "repeat": repeat, "fold": 0}
        | {"test_accuracy": value, "seconds": value, "seed": 0, "training_rows": 9}
        | {"kept_features": [0], "kept_instances": [0]}
        for (dataset, repeat, variant), value in np.ndenumerate(accuracy)
    ]
    outline = Outline(0, design, dict.fromkeys(datasets, table), ["test_accuracy"])
    return evosel.Study(outline, records)


def ladder(n_datasets, n_methods):
    """Accuracies that rise by a point from each method to the next, with some noise."""
    noise = np.random.default_rng(0).normal(0, 0.02, (n_datasets, 4, n_methods))
    return 0.7 + 0.01 * np.arange(n_methods) + noise, [f"method {n}" for n in range(n_methods)]


def test_effects_across_data_sets_match_a_direct_calculation(study):
    means = study.runs.pivot_table("instance_fraction", "dataset", ["mutation", "crossover"])
    by_crossover = means["biased"] - means["bit_flip"]
    expected = by_crossover.mean(axis=1), by_crossover["one_point"] - by_crossover["uniform"]
    found = [method("instance_fraction").iloc[0] for method in (study.effects, study.interactions)]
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
    study = evosel.ablate(SHORT, VARY, datasets=[two_classes(0)], cv=cv, repeats=4, random_state=0)
    assert study.effects()["n"].tolist() == [1, 1] and "No effect could be tested" in str(study)


def test_ranks_match_scipy(study):
    means = study.runs.pivot_table("test_accuracy", "dataset", "variant").round(12)
    ranking = study.ranks()
    expected = stats.rankdata(-means, axis=1).mean(axis=0)
    assert ranking.ranks[means.columns].tolist() == pytest.approx(expected)
    assert ranking.p == pytest.approx(stats.friedmanchisquare(*means.to_numpy().T).pvalue)
    # Demšar (2006), table 5: q is 2.850 for six classifiers.
    assert ranking.critical_difference == pytest.approx(2.850 * np.sqrt(42 / 48), abs=1e-3)
    assert study.ranks("instances").ranks.index[-1] == "no selection"


def test_wilcoxon_with_ties_equals_a_count_of_every_way_to_sign_the_ranks():
    assert statistics.wilcoxon(np.array([-2.0, 2, 2, 0, 4, 3, 3, 3])).p == 0.0625
    for differences in np.random.default_rng(0).integers(-3, 5, (30, 9)) / 10:
        nonzero = differences[differences != 0]
        ranks = stats.rankdata(abs(nonzero))
        sums = np.array(list(itertools.product((-1, 1), repeat=len(ranks)))) @ ranks
        expected = np.mean(abs(sums) >= abs(np.sign(nonzero) @ ranks))
        assert statistics.wilcoxon(differences).p == pytest.approx(expected)


def test_holm_by_hand():
    adjusted = statistics.holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6]))
    np.testing.assert_allclose(adjusted, [0.09, np.nan, 0.04, 0.09, 0.6])


def test_with_a_control_holm_covers_only_its_comparisons():
    study = made_up(*ladder(10, 6))
    tests = study.comparisons(control="method 0")
    assert len(tests) == 5 and set(tests["against"]) == {"method 0"}
    assert tests["p_holm"].min() == pytest.approx(5 * tests["p"].min())
    assert study.comparisons()["p_holm"].min() == pytest.approx(15 * tests["p"].min())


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
    study = evosel.ablate(SHORT, vary, datasets=[two_classes(0)], repeats=2, random_state=0)
    assert study.effects().loc[0, ["effect", "p", "significant"]].tolist() == [0, 1, False]
    assert statistics.corrected_t(np.array([0.02, 0.02]), 0.5).p == 0.5


@pytest.mark.parametrize(
    "vary",
    [
        {"fitness": ["weighted", "accuracy"]},
        {"fitness__w_perf": [1, 5]},
        {"fitness": [lambda subsets: subsets.sizes[0], lambda subsets: subsets.sizes[1]]},
    ],
)
def test_unlike_fitnesses_are_not_compared(vary, study):
    unlike = evosel.ablate(SHORT, vary, datasets=[two_classes(0)], repeats=1, baselines=False)
    for method in unlike.comparisons, unlike.effects, unlike.ranks, unlike.table:
        with pytest.raises(ValueError, match="different fitnesses"):
            method("search_fitness")
    assert len(unlike.plot.convergence().axes) == 2
    assert study.comparisons("search_fitness", methods=study.design.names[:2])["p"].notna().all()


def test_stability_and_frequency(study):
    runs = study.runs.query("dataset == 'set 1' and variant == 'random search'")
    kept = np.array([np.isin(AWKWARD, names) for names in runs["kept_features"]])
    frequency = study.feature_frequency("set 1")["random search"]
    assert frequency.to_dict() == dict(zip(AWKWARD, kept.mean(axis=0), strict=True))
    expected = 1 - kept.var(axis=0, ddof=1).mean() / (kept.mean() * (1 - kept.mean()))
    assert study.stability().loc["set 1", "random search"] == pytest.approx(expected)
    by_chance = np.random.default_rng(0).random((30, 200)) < 0.2
    assert abs(statistics.stability(by_chance.mean(axis=0), 30)) < 0.02


def test_the_report_opens_with_the_score_and_says_little_of_size(study):
    opening = study.report().split("## ")[1].splitlines()[2:-1]
    effect = study.effects("instance_fraction")["effect"][0]
    about_size = [line for line in opening if "the share of" in line]
    assert "held-out accuracy" in opening[0] and len(about_size) <= 2
    assert f"lowers the share of instances kept by {-100 * effect:.1f} points" in about_size[0]


@pytest.mark.parametrize("factor", ["strategy", "mutation"])
def test_the_report_leads_with_friedman_s_test_when_only_it_can_tell(factor):
    accuracy, names = ladder(5, 8)
    study = made_up(accuracy[..., [4, 0, 1, 2, 3, 5, 6, 7]], names, factor)
    first = str(study).splitlines()[1]
    assert not study.effects(per_dataset=True)["significant"].any()
    assert first.startswith("- The variants differ") and f"p = {study.ranks().p:.2g}" in first


def test_two_methods_on_one_data_set_are_compared_with_each_other():
    accuracy, names = ladder(1, 2)
    first = str(made_up(accuracy + np.array([0, 0.2]), names)).splitlines()[1]
    assert first.startswith("- method 1 is ahead of method 0 (by 2")


@pytest.fixture(scope="module")
def by_hand():
    spread = np.array([[-0.01, 0.01, 0.0], [0.0, 0.0, 0.01], [0.01, -0.01, -0.01]])
    accuracy = np.array([[[0.5, 0.9, 0.5]], [[0.8, 0.4, 0.81]]]) + spread
    return made_up(accuracy, ["control", "a_b & 5%", "<c>|*"], datasets=["[x]", r"\input{y}"])


def test_the_table_by_hand(by_hand):
    assert by_hand.table(control="control").to_numpy().tolist() == [
        ["50.0 ± 1.0", "90.0 ± 1.0 + *", "50.0 ± 1.0"],
        ["80.0 ± 1.0", "40.0 ± 1.0 -", "81.0 ± 1.0 *"],
        ["65.0", "65.0", "65.5 *"],
        ["-", "1/0/1", "1/1/0"],
        ["2.25", "2.00", "1.75 *"],
        ["-", "1", "1"],
    ]
    assert by_hand.table().loc["win/tie/loss"].tolist() == ["0/0/2", "1/0/1", "1/0/1"]
    quickest = by_hand.table("seconds", "control", ["a_b & 5%"]).iloc[1]
    assert quickest.tolist() == ["0.800 ± 0.010", "0.400 ± 0.010 + *"]
    with pytest.raises(ValueError, match="Did you mean 'control'"):
        by_hand.table(control="contrl")


def test_means_that_are_written_alike_are_both_in_bold():
    study = made_up(np.full((1, 3, 3), [0.8431, 0.8434, 0.8424]), ["a", "b", "c"])
    assert [cell.endswith("*") for cell in study.table().iloc[0]] == [True, True, False]


def test_latex_and_markdown_keep_names_as_text(by_hand):
    latex, markdown = (
        write(control="control").splitlines() for write in (by_hand.latex, by_hand.markdown)
    )
    assert latex[1:3] == [r"\begin{tabular}{lccc}", r"\toprule"]
    assert r"& a\_b \& 5\% & \textless{}c\textgreater{}\textbar{}{*} \\" in latex[3]
    assert latex[5].startswith(r"{[}x{]} & 50.0 $\pm$ 1.0 & \textbf{90.0 $\pm$ 1.0}$^{+}$ &")
    assert latex[6].startswith(r"\textbackslash{}input\{y\} &")
    assert markdown[0] == r"| data set | control | a_b \& 5% | \<c\>\|\* |"
    assert markdown[2] == r"| \[x\] | 50.0 ± 1.0 | **90.0 ± 1.0** + | 50.0 ± 1.0 |"


def test_latex_writes_a_small_p_as_a_power_of_ten():
    study = made_up(np.full((20, 2, 2), [0.5, 0.6]), ["a", "b"])
    assert r"Holm) & - & $1.9 \times 10^{-6}$ \\" in study.latex(control="a")  # 2 / 2**20


def test_the_plots_show_the_numbers(study):
    points = study.plot.effects().axes[0].collections[1].get_offsets()[:, 0]
    expected = np.array([*study.effects()["effect"], *study.interactions()["effect"]])
    assert points.tolist() == pytest.approx(100 * expected)
    line = study.plot.convergence("set 0").axes[0].lines[0]
    mine = "dataset == 'set 0' and variant == 'mutation=bit_flip, crossover=uniform'"
    assert line.get_xydata()[-1].tolist() == [
        210,
        study.runs.query(mine)["search_fitness"].median(),
    ]

    X, y = two_classes(0)
    logs = [
        evosel.select(
            X[s.train], y[s.train], LONGER.replace(mutation="bit_flip"), random_state=s.seed
        )
        for s in study.datasets["set 0"].splits
    ]
    last = np.median([result.logbook[-1]["diversity"] for result in logs])
    line = study.plot.diversity("set 0").axes[0].lines[0]
    assert line.get_ydata()[-1] == pytest.approx(last, abs=1e-6)


def test_the_diagram_of_18_methods_has_half_of_its_labels_on_each_side():
    study = made_up(*ladder(10, 18))
    axes, order = study.plot.critical_difference().axes[0], study.ranks().ranks.index.tolist()
    left, right = (
        [t.get_text() for t in side.get_yticklabels()] for side in (axes, *axes.child_axes)
    )
    assert [text.split(" (")[0] for text in left] == order[:9]
    assert [text.split(") ")[1] for text in right] == order[:8:-1]
