import pickle

import pytest
from deap import tools
from evosel_plugins import BiasedMutation, BitFlip, Elitism, RandomPairs, Tournament, Truncation
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import evosel
from evosel import Strategy

PRESETS = [component.name for component in evosel.components("preset")]


@pytest.mark.parametrize("suffix", [".toml", ".json"])
@pytest.mark.parametrize("name", PRESETS)
def test_a_strategy_survives_a_file(tmp_path, name, suffix):
    preset = Strategy.preset(name)
    changed = preset.replace(
        algorithm="genetic",
        generations=3,
        mating=Tournament(5),
        crossover=evosel.from_deap(tools.cxUniform, 0.5, indpb=0.2),
        mutation=BitFlip(None),
        scaling=None,
    )
    for strategy in preset, changed:
        strategy.save(tmp_path / f"strategy{suffix}")
        assert Strategy.load(tmp_path / f"strategy{suffix}") == strategy
        assert pickle.loads(pickle.dumps(strategy)) == clone(strategy) == strategy


def test_scikit_learn_models_survive_a_file(tmp_path):
    model = make_pipeline(StandardScaler(), LogisticRegression(C=3))
    Strategy(fitness={"name": "wrapper", "estimator": model, "cv": KFold(4)}).save(
        tmp_path / "s.toml"
    )
    fitness = Strategy.load(tmp_path / "s.toml").fitness
    assert (fitness.estimator[-1].C, fitness.cv.n_splits) == (3, 4)


def test_a_file_may_change_a_preset(tmp_path):
    (tmp_path / "s.toml").write_text(
        '\ufeffpreset = "ishibuchi"\n[mutation]\ndrop_rate = 0.3\n', "utf-8"
    )
    assert Strategy.load(tmp_path / "s.toml") == Strategy.preset("ishibuchi").replace(
        mutation=BiasedMutation(0.3)
    )


def test_replace_copies_and_set_params_does_not():
    mutation = BitFlip(0.1)
    strategy = Strategy(mutation=mutation)
    assert strategy.replace(mutation="biased", mutation__add_rate=0.5).mutation.add_rate == 0.5
    assert strategy.mutation.rate == 0.1
    assert strategy.set_params(mutation__rate=0.2) is strategy
    assert (strategy.get_params()["mutation__rate"], mutation.rate) == (0.2, 0.1)


def test_each_half_of_a_scheme_can_be_swapped_alone():
    scheme = Strategy().replace(survival="elitism", survival__elites=3).selection
    assert (scheme.mating, scheme.survival) == (RandomPairs(), Elitism(3))
    assert Strategy().replace(mating="tournament").selection.survival == Truncation()
    assert Strategy(selection=Tournament(4)).selection == evosel.Scheme(Tournament(4), Elitism())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mutation": "bitflip"}, "Did you mean 'bit_flip'"),
        ({"mutaton": "biased"}, "Did you mean 'mutation'"),
        ({"mutation__rat": 0.1}, "Did you mean 'rate'"),
        ({"mutation": {"name": "biased", "rate": 0.1}}, "no parameter 'rate'"),
        ({"mutation__rate": 1.5}, "rate from 0 to 1"),
        ({"crossover__probability": float("nan")}, "rate from 0 to 1"),
        ({"fitness__balanced": "false"}, "true or false"),
        ({"population_size": 0}, "at least 1"),
        ({"generations": None}, "never stop"),
        ({"scaling": "z"}, "scaling must be"),
        ({"improvement__rate": 1}, "there is no improvement"),
    ],
)
def test_bad_settings_are_named(changes, message):
    with pytest.raises(ValueError, match=message):
        Strategy().replace(**changes)


def test_what_cannot_be_written_or_read_is_refused():
    with pytest.raises(ValueError, match="no registered name"):
        Strategy(mutation=lambda genomes, rng: genomes).to_dict()
    with pytest.raises(ValueError, match="format 1 to 2, not 3"):
        Strategy.from_dict({"format": 3})
    with pytest.raises(ValueError, match="no model 'os"):
        Strategy.from_dict({"fitness": {"name": "wrapper", "estimator": {"model": "os.system"}}})
