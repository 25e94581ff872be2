import random
import sys
import textwrap
import threading
from dataclasses import dataclass

import numpy as np
import pytest
from runs import outcome, short

import evosel
from evosel.strategy import registry
from evosel.testing import ConformanceError, check_component

THIN = """
from dataclasses import dataclass
import evosel

@dataclass
class Thin:
    "Clears bits."
    rate: float = {rate}
    def __call__(self, genomes, rng):
        return genomes & (rng.random(genomes.shape) >= self.rate)

@evosel.hookimpl
def {hook}():
    return {{"{name}": Thin}}
"""


def thin(name="thin", hook="evosel_mutations", rate=0.1):
    return THIN.format(name=name, hook=hook, rate=rate)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays out packages as pip does, for a registry that starts afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_loaded", None)
    packages = []

    def install(package, source):
        packages.append(package)
        (tmp_path / f"{package}.py").write_text(textwrap.dedent(source))
        info = tmp_path / f"{package}-1.2.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text(f"[evosel]\nsame = {package}\n")

    yield install
    for package in packages:
        sys.modules.pop(package, None)


def test_an_installed_plugin_works_by_name_and_is_listed(install, iris):
    install("alpha", thin())
    install("beta", thin("thinner"))  # with the same entry-point name
    result = evosel.select(*iris, short(mutation="thin"), random_state=0)
    unregistered = short(mutation=sys.modules["beta"].Thin())
    assert outcome(result) == outcome(evosel.select(*iris, unregistered, random_state=0))
    assert result.versions["alpha"] == "1.2"
    listed = {c.name: (c.parameters, c.summary, c.package) for c in evosel.components("mutation")}
    assert listed["thinner"] == ({"rate": 0.1}, "Clears bits.", "beta")


@pytest.mark.parametrize(
    ("source", "report"),
    [
        ("import not_there", "ModuleNotFoundError: No module named 'not_there'"),
        ("raise SystemExit('go away')", "SystemExit: go away"),
        (
            thin(hook="evosel_mutation"),
            "evosel_mutation is not a hook. Did you mean 'evosel_mutations'",
        ),
        (thin().replace("@evosel.hookimpl", ""), "lacks @evosel.hookimpl"),
        (thin().replace("mutations()", "mutations(extra)"), "extra"),
        (thin().replace('{"thin": Thin}', "[Thin]"), "not a dict"),
        (thin().replace('{"thin": Thin}', "1 / 0"), "evosel_mutations failed: ZeroDivisionError"),
    ],
)
def test_a_broken_plugin_is_reported_and_the_rest_work(install, source, report):
    install("alpha", source)
    install("beta", thin("sound"))
    with pytest.warns(evosel.PluginWarning, match="alpha"):
        assert evosel.Strategy(mutation="sound").mutation.rate == 0.1
    (problem,) = evosel.plugin_problems()
    assert report in problem
    with pytest.raises(ValueError, match=r"unknown mutation 'thin'.*alpha"):
        evosel.Strategy(mutation="thin")


def test_a_clash_names_both_until_one_is_switched_off(install):
    install("alpha", thin(rate=0.2))
    install("beta", thin(rate=0.3))
    evosel.Strategy()
    with pytest.raises(ValueError, match=r"claimed by (alpha and beta|beta and alpha)"):
        evosel.Strategy(mutation="thin")
    evosel.disable("alpha")
    assert evosel.Strategy(mutation="thin").mutation.rate == 0.3


@pytest.mark.parametrize("disabled", ["all", "other, Alpha"])
def test_a_plugin_that_is_switched_off_is_not_even_imported(install, monkeypatch, disabled):
    install("alpha", "raise RuntimeError")
    monkeypatch.setenv("EVOSEL_DISABLE_PLUGINS", disabled)
    assert evosel.plugin_problems() == []
    assert evosel.Strategy.preset("ishibuchi").population_size == 50


def test_a_notebook_cell_can_run_again(install):
    for name, rate in ("thin", 0.2), ("other", 0.5), ("thin", 0.3):
        cell = thin(name, rate=rate) + "evosel.register(evosel_mutations)"
        exec(cell, {"__name__": "__main__"})
    assert [evosel.Strategy(mutation=name).mutation.rate for name in ("thin", "other")] == [
        0.3,
        0.5,
    ]


def test_a_plain_function_is_a_component_with_parameters(install, iris):
    rates = []

    def fade(genomes, rng, problem, rate=0.1):
        rates.append((rate, problem.n_features))
        return genomes

    @evosel.hookimpl
    def evosel_mutations():
        return {"fade": fade}

    evosel.register(evosel_mutations)
    plain = short(mutation="fade", mutation__rate=0.4).to_dict()
    assert plain["mutation"] == {"name": "fade", "rate": 0.4}
    evosel.select(*iris, plain)
    assert set(rates) == {(0.4, 4)}


class Interval(evosel.Layout):
    """Two 4-bit numbers: the first and the last column kept."""

    def decode(self, genomes):
        subsets = super().decode(genomes)
        ends = np.sort(genomes[:, self.extra].reshape(-1, 2, 4) @ [8, 4, 2, 1] % self.n_features)
        columns = np.arange(self.n_features)
        subsets.features = (ends[:, :1] <= columns) & (columns <= ends[:, 1:])
        return subsets


def interval(problem):
    layout = Interval(problem, features=False, extra_bits=8)
    layout.selects_features = True
    return layout


def test_an_encoding_without_feature_bits_keeps_the_limits(wine):
    check_component("encoding", interval)
    kept = np.flatnonzero(evosel.select(*wine, short(encoding=interval), random_state=0).features)
    assert (np.diff(kept) == 1).all()
    assert evosel.select(*wine, short(encoding=interval), max_features=2).features.sum() <= 2
    assert evosel.select(*wine, short(encoding=interval), only="instances").features.all()


@pytest.mark.parametrize(
    ("slot", "culprit", "fault"),
    [
        ("mutation", lambda genomes, rng: genomes[:, 1:], "shape"),
        ("mutation", lambda genomes, rng: genomes.astype(int), "dtype"),
        ("mutation", lambda genomes, rng: None, "NoneType"),
        ("improvement", lambda genomes, rng: genomes[1:], "shape"),
        ("initialization", lambda shape, rng: rng.random(shape), "dtype"),
        ("crossover", lambda first, second, rng: first, "two matrices"),
        ("mating", lambda population, count, rng: np.full(count, count), "index outside"),
        ("mating", lambda population, count, rng: np.full(count, -1), "index outside"),
        ("survival", lambda pool, count, rng: np.zeros(count), "dtype"),
        ("survival", lambda pool, count, rng: np.arange(count - 1), "shape"),
        ("fitness", lambda subsets: np.full(len(subsets), np.nan), "NaN"),
        ("fitness", lambda subsets: 1.0, "shape"),
        ("encoding", lambda problem: 5, "Layout"),
    ],
)
def test_a_wrong_output_names_its_component(iris, slot, culprit, fault):
    with pytest.raises((ValueError, TypeError), match=f"the {slot} <function <lambda>.*{fault}"):
        evosel.select(*iris, short(**{slot: culprit}))


# Fast scorers are compared with their models in tests/models.
BUILT_IN = [c for c in evosel.components() if c.package == "evosel" and c.kind != "fast_scorer"]
NEED_A_MODEL = {
    "wrapper": None,
    "model_objectives": None,
    "model_columns": None,
    "model_needs": None,
    "column_evolution": evosel.Strategy(
        algorithm="column_evolution", fitness="model_columns", encoding="features"
    ),
    "row_exchange": evosel.Strategy(
        algorithm="row_exchange", fitness="model_needs", keep_classes=True
    ),
}


@pytest.mark.parametrize("offer", BUILT_IN, ids=lambda offer: f"{offer.kind}-{offer.name}")
def test_every_built_in_conforms(offer):
    component, strategy, estimator = offer.name, None, None
    if offer.name == "deap":
        operators = {"crossover": "cxOnePoint", "mutation": "mutInversion"}
        component = {"name": "deap", "operator": operators.get(offer.kind, "selBest")}
    elif offer.name in NEED_A_MODEL:
        from sklearn.naive_bayes import GaussianNB

        strategy, estimator = NEED_A_MODEL[offer.name], GaussianNB()
    elif offer.name == "three_voters":
        strategy = "ifs_coco"
    elif offer.kind == "adaptation":
        presets = [evosel.Strategy.preset(preset.name) for preset in evosel.components("preset")]
        strategy = next(one for one in presets if isinstance(one.adaptation, offer.factory))
    check_component(offer.kind, component, strategy, estimator=estimator)
    assert offer.summary


def in_place(genomes, rng):
    genomes[:, 0] ^= True
    return genomes


def scribbles(subsets):
    subsets.features[:] = True
    return subsets.sizes[1]


class Locked:
    def __init__(self):
        self.lock = threading.Lock()

    def __call__(self, genomes, rng):
        return genomes.copy()


@dataclass
class Uncloneable:
    rate: float = 0.1

    def __post_init__(self):
        self.rate = self.rate / 2

    def get_params(self, deep=True):
        return {"rate": self.rate}

    def __call__(self, genomes, rng):
        return genomes.copy()


def mixed_up_swarm(population, rng, run):
    moved = run.evaluate(population.genomes ^ (rng.random(population.genomes.shape) < 0.1))
    return evosel.Population.of(moved.genomes, moved.scores[::-1])


class CountsOnItself:
    """Keeps its state where no checkpoint can see it."""

    def __call__(self, population, rng, run):
        self.step = 1 if run.generation == 0 else getattr(self, "step", 0) + 1
        return run.evaluate(np.roll(population.genomes, self.step, axis=1))

    def get_params(self, deep=True):
        return {}


def strength_mating(population, count, rng):
    """SPEA2's tournament, which needs the objectives."""
    better = population.objectives[:, None] - population.objectives
    dominates = (better >= 0).all(axis=2) & (better > 0).any(axis=2)
    raw_fitness = dominates.sum(axis=1) @ dominates
    pairs = rng.integers(len(population), size=(count, 2))
    return pairs[np.arange(count), raw_fitness[pairs].argmin(axis=1)]


@pytest.mark.parametrize("strategy", [None, "nsga2"])
def test_a_mating_for_several_objectives_conforms(strategy):
    check_component("mating", strength_mating, strategy)


@pytest.mark.parametrize(
    ("kind", "component", "fault"),
    [
        ("algorithm", mixed_up_swarm, "mixed up"),
        ("algorithm", CountsOnItself(), "did not resume exactly"),
        ("algorithm", lambda last, rng, run: last.genomes, "not a Population"),
        ("mutation", lambda genomes, rng: np.roll(genomes, 1, axis=0), "mixed its rows up"),
        ("mutation", lambda genomes, rng: genomes[1:], "shape"),
        ("mutation", lambda genomes, rng: genomes * 1, "dtype"),
        ("mutation", in_place, "changed its input"),
        ("fitness", scribbles, "changed its input"),
        (
            "mating",
            lambda people, count, rng: people.fitness.sort() or np.arange(count),
            "changed its input",
        ),
        (
            "mutation",
            lambda genomes, rng: np.random.default_rng().random(genomes.shape) < 0.5,
            "same seed",
        ),
        ("mutation", lambda genomes, rng: genomes ^ (random.random() < 0), "global random state"),
        ("mutation", lambda genomes, rng: genomes ^ (np.random.rand() < 0), "global random state"),  # noqa: NPY002
        ("mutation", Locked(), "does not pickle"),
        ("mutation", Uncloneable(), "does not clone"),
        (
            "fitness",
            lambda subsets: subsets.sizes[1] / subsets.sizes[1].sum(),
            "depends on the batch",
        ),
    ],
)
def test_the_conformance_check_catches_each_fault(kind, component, fault):
    with pytest.raises(ConformanceError, match=fault):
        check_component(kind, component)


def test_a_component_may_name_types_that_only_a_type_checker_imports(iris):
    def thin(genomes: Matrix, rng: Generator) -> Matrix:  # noqa: F821
        return genomes & (rng.random(genomes.shape) >= 0.1)

    assert evosel.select(*iris, short(mutation=thin)).scored
