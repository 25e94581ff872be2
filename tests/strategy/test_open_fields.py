"""What the user gave is what runs, and an adaptation fills only the rest."""

import dataclasses

import pytest

import evosel
from evosel import Strategy

SIZES = {"population_size": 10, "generations": 2}


@pytest.mark.parametrize(
    "build",
    [
        lambda: Strategy(adaptation="suit_table", **SIZES),
        lambda: Strategy.preset("auto").replace(**SIZES),
        lambda: dataclasses.replace(Strategy.preset("auto"), **SIZES),
        lambda: Strategy.preset("auto").set_params(**SIZES),
        lambda: Strategy.from_dict({"adaptation": "suit_table", **SIZES}),
        lambda: Strategy.from_dict(Strategy.preset("auto").replace(**SIZES).to_dict()),
    ],
    ids=["constructor", "replace", "dataclasses", "set_params", "by hand", "round trip"],
)
def test_given_sizes_run_however_the_strategy_was_built(iris, build):
    result = evosel.select(*iris, build(), random_state=0)
    assert (result.strategy.population_size, result.logbook[-1]["gen"]) == (10, 2)


def test_an_adaptation_fills_open_fields_and_the_users_parameters_win(iris):
    def adaptation(strategy, problem):
        return {
            "encoding": "features",
            "mutation": {"name": "biased", "drop_rate": 0.3, "add_rate": 0.3},
            "mating": "tournament",
            "population_size": 99,
            "generations": problem.n_features,
        }

    strategy = Strategy(adaptation=adaptation, population_size=6)
    result = evosel.select(*iris, strategy.replace(mutation__add_rate=0.2, mating__size=3))
    ran = result.strategy
    assert (ran.population_size, ran.generations, ran.selection.mating.size) == (6, 4, 3)
    assert (ran.mutation.drop_rate, ran.mutation.add_rate) == (0.3, 0.2)
    assert result.instances.all()


def test_open_fields_with_parameters_survive_a_file(tmp_path):
    strategy = Strategy.preset("auto").replace(fitness__size_price=3, survival="elitism")
    strategy.save(tmp_path / "s.toml")
    loaded = Strategy.load(tmp_path / "s.toml")
    assert loaded.fitness == evosel.Auto(size_price=3) and loaded.to_dict() == strategy.to_dict()


def test_a_parameter_that_the_chosen_part_lacks_is_an_error(iris):
    with pytest.raises(ValueError, match=r"no parameter 'size_prize'. Did you mean 'size_price'"):
        evosel.select(*iris, Strategy.preset("auto").replace(fitness__size_prize=3))


def test_an_adaptation_with_nothing_to_choose_says_so(iris):
    strategy = Strategy(**SIZES).replace(adaptation="suit_table")
    with pytest.warns(UserWarning, match="nothing to choose"):
        evosel.select(*iris, strategy)


@pytest.mark.parametrize(
    ("preset", "change"),
    [
        ("chc", {"selection": "tournament"}),
        ("chc", {"mating__size": 3}),
        ("chc", {"offspring": 4}),
        ("exhaustive", {"mutation": "bit_flip"}),
        ("exhaustive", {"initialization": "random"}),
        ("ishibuchi", {"algorithm": "exhaustive", "crossover": "uniform"}),
    ],
)
def test_a_field_that_the_algorithm_would_ignore_cannot_be_set(preset, change):
    with pytest.raises(ValueError, match="does not use"):
        Strategy.preset(preset).replace(**change)


def test_a_new_algorithm_drops_the_operators_it_does_not_use():
    strategy = Strategy.preset("prakash").replace(algorithm="exhaustive")
    assert "mutation" not in repr(strategy) and "mutation" not in strategy.to_dict()
    assert strategy.replace(algorithm="genetic").mutation == Strategy().mutation


PIPELINE = {"model": "Pipeline", "steps": [["model", {"model": "GaussianNB"}]]}


@pytest.mark.parametrize(
    "changes",
    [
        {"fitness": {"name": "wrapper", "estimator": PIPELINE | {"memory": "somewhere"}}},
        {"fitness": {"name": "wrapper", "estimator": PIPELINE}, "fitness__estimator__memory": "x"},
        {
            "fitness": {
                "name": "wrapper",
                "estimator": {"model": "CountVectorizer", "input": "filename"},
            }
        },
        {
            "fitness": {
                "name": "wrapper",
                "estimator": {
                    "model": "GridSearchCV",
                    "estimator": PIPELINE,
                    "param_grid": [{"memory": ["none", "somewhere"]}],
                },
            }
        },
    ],
    ids=["directly", "as a change", "a vectorizer", "in a grid"],
)
def test_a_file_cannot_make_a_model_use_the_disk(changes):
    with pytest.raises(ValueError, match="use the disk"):
        Strategy.from_dict(changes)
