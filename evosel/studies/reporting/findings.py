"""What a study found, in sentences. The answer to its question comes first."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from evosel.studies.analysis.analysis import Analysis
from evosel.studies.analysis.metrics import Metric, describe
from evosel.studies.analysis.statistics import ALPHA, Ranking, wilcoxon_can_tell
from evosel.studies.planning.budget import LIMITING_STOPS

_MOST_SENTENCES = 6
_MOST_NAMES = 8
_SHARE_THAT_IS_EQUAL = 0.9


def findings(study: Analysis) -> list[str]:
    """The answer, what may confound it, the best variant, and the largest effects on size."""
    runs, failed = len(study.runs), len(study.failures)
    failures = [f"{failed:,} of {runs:,} runs failed, and are left out of every figure."]
    if failed == runs:
        return failures
    sentences = [*_answer(study), *_side_changes(study), *_best_variant(study), *_sizes(study)]
    return sentences + failures if failed else sentences


def fairness(study: Analysis) -> list[str]:
    """What a reader must know about the variants' settings and budgets."""
    sentences = []
    if fields := study.differences().columns.tolist():
        sentences.append(
            f"As they ran, the variants differ in {listed(fields, most=len(fields))}. "
            "Study.differences() has the values."
        )
    searches = pd.DataFrame(study.records).reindex(columns=["generations"])
    searches[["variant", "stopped"]] = study.runs[["variant", "stopped"]]
    cut_short = (searches["generations"] <= 0) & searches["stopped"].str.startswith("max_")
    if names := searches.loc[cut_short, "variant"].unique().tolist():
        sentences.append(
            f"The budget ran out during set-up or the first population in {cut_short.sum():,} of "
            f"the runs of {listed(names)}, which never evolved. Give a larger budget to judge them."
        )
    if names := searches.loc[searches["stopped"] == "finished", "variant"].unique().tolist():
        sentences.append(f"Some runs of {listed(names)} ended by themselves, within the budget.")
    return [*sentences, *_unequal_work(study), *study.outline.notes]


def is_judged_per_dataset(study: Analysis) -> bool:
    """Whether there are too few data sets for Wilcoxon's test across them to find anything."""
    design = study.design
    if design.compares_methods:
        n_tests = len(design.pairs())
    else:
        n_tests = len(design.effects()) + len(design.interactions())
    return not wilcoxon_can_tell(len(study.datasets), n_tests or len(design.variants))


def ranking_of(study: Analysis) -> Ranking | None:
    """Friedman's ranks on the study's own metric; None if there are too few results to rank."""
    try:
        return study.ranks(methods=study.design.ranked)
    except ValueError:
        return None


def interval(metric: Metric, test: Any) -> str:
    """The 95% interval in a row of tests."""
    if pd.isna(test.low):
        return "-"
    return f"{metric.number(test.low, '+')} to {metric.number(test.high, '+')}"


def listed(names: Iterable[Any], most: int = _MOST_NAMES, last: str = "and") -> str:
    """The names as "a, b and c", with semicolons if they hold commas themselves."""
    texts = [str(name) for name in names]
    if len(texts) > most + 1:
        texts = [*texts[:most], f"{len(texts) - most} more"]
    separator = "; " if any("," in text for text in texts) else ", "
    return texts[0] if len(texts) == 1 else f"{separator.join(texts[:-1])} {last} {texts[-1]}"


def shortened(sentences: list[str], what: str) -> list[str]:
    """The first few sentences, and a count of the rest."""
    rest = len(sentences) - _MOST_SENTENCES
    if rest <= 1:
        return sentences
    return [*sentences[:_MOST_SENTENCES], f"There are {rest:,} more {what}."]


def _unequal_work(study: Analysis) -> Iterator[str]:
    """A sentence if whole methods spent unlike numbers of evaluations, which flatters some."""
    if not study.design.compares_methods:
        return
    names = sorted(variant.name for variant in study.design.contenders)
    spent = study.by_dataset("evaluations")[names].mean()
    spent = spent[spent > 0]
    if spent.min() < _SHARE_THAT_IS_EQUAL * spent.max():
        yield (
            f"The searches did not do equal work: on average {spent.idxmin()} spent "
            f"{spent.min():,.0f} evaluations, and {spent.idxmax()} spent {spent.max():,.0f}."
        )


def _answer(study: Analysis) -> list[str]:
    """Friedman's test judges many whole methods, and paired tests judge factors or two methods."""
    design, ranking = study.design, ranking_of(study)
    if design.compares_methods:
        clear, unclear = _differences_between_methods(study)
    else:
        clear, unclear = _clear_effects(study, study.metric), _unclear_effects(study)
    clear = shortened(clear, "clear differences")
    if ranking is None or len(ranking.ranks) < 3:
        return clear + unclear
    by_rank = _ranks(study, ranking)
    many_methods = design.compares_methods and len(design.contenders) > 2
    if ranking.p >= ALPHA:
        return [by_rank] if many_methods and not clear else clear + unclear
    if many_methods:
        return [by_rank]
    return [*clear, by_rank, *unclear]


def _ranks(study: Analysis, ranking: Ranking) -> str:
    ranks, words = ranking.ranks, describe(study.metric).words
    evidence = f"across {ranking.n_datasets} data sets (Friedman's test, p = {ranking.p:.2g})"
    # Ties go by name, so that the order of the variants changes nothing.
    leader = f"{min(ranks.index[ranks == ranks.min()])} has the best mean rank, {ranks.min():.2f}"
    if ranking.p >= ALPHA:
        return f"The variants do not differ clearly in {words} {evidence}. {leader}."
    behind = ranks.index[ranks > ranks.min() + ranking.critical_difference]
    verdict = "but is not clearly ahead of any one of the others"
    if len(behind):
        verdict = f"and is clearly ahead of {listed(behind)}"
    return (
        f"The variants differ in {words} {evidence}. {leader}, {verdict} (Nemenyi's critical "
        f"difference is {ranking.critical_difference:.2f})."
    )


def _differences_between_methods(study: Analysis) -> tuple[list[str], list[str]]:
    """Sentences for the methods that are clearly ahead of others, or one that says none is."""
    metric = describe(study.metric)
    tests = study.comparisons(per_dataset=is_judged_per_dataset(study))
    if tests.empty:
        return [], []
    if tests["p"].isna().all():
        return [], ["No difference could be tested: that takes at least two different splits."]
    clear = tests[tests["significant"]]
    if clear.empty:
        return [], [
            f"No two methods differ clearly in {metric.words}: the largest difference is "
            f"{metric.difference(tests['effect'].abs().max(), '')}, and the smallest p is "
            f"{tests['p_holm'].min():.2g} ({tests['test'].iloc[0]}, Holm's correction)."
        ]
    is_ahead = clear["effect"] > 0
    leads = clear.assign(
        winner=clear["variant"].where(is_ahead, clear["against"]),
        loser=clear["against"].where(is_ahead, clear["variant"]),
        lead=clear["effect"].abs(),
    ).sort_values(["lead", "winner", "loser"], ascending=False)
    sentences = []
    for (dataset, winner), rows in leads.groupby(["dataset", "winner"], sort=False):
        losers = [
            f"{row.loser} (by {metric.difference(row.lead, '')}; p = {row.p_holm:.2g})"
            for row in rows.itertuples()
        ]
        where = _where(study, dataset)
        sentences.append(f"{winner} is ahead of {listed(losers)} in {metric.words}{where}.")
    return sentences, []


def _clear_effects(study: Analysis, column: str) -> list[str]:
    """A sentence for each clear effect and then each clear interaction, the largest first."""
    metric, within = describe(column), is_judged_per_dataset(study)
    sentences = []
    for method, subject in (study.effects, _effect), (study.interactions, _interaction):
        tests = method(column, within)
        clear = tests[tests["significant"]].sort_values("effect", key=abs, ascending=False)
        for _, rows in clear.groupby(["factor", "level", clear["effect"] > 0], sort=False):
            sizes = [
                metric.difference(abs(row.effect), "") + _where(study, row.dataset)
                for row in rows.itertuples()
            ]
            test = next(rows.itertuples())
            sentence = f"{subject(test)} {metric.words} by {listed(sizes)}"
            if len(rows) == 1:
                sentence += f" (95% interval {interval(metric, test)}, p = {test.p_holm:.2g})"
            sentences.append(f"{sentence}.")
    return sentences


def _effect(test: Any) -> str:
    verb = "raises" if test.effect > 0 else "lowers"
    return f"{test.factor}={test.level}, against {test.against}, {verb}"


def _interaction(test: Any) -> str:
    verb = "raise" if test.effect > 0 else "lower"
    return f"{test.factor} interact: beyond their separate effects, {test.level} {verb}"


def _unclear_effects(study: Analysis) -> list[str]:
    metric = describe(study.metric)
    effects = study.effects(per_dataset=is_judged_per_dataset(study))
    if effects.empty:
        return []
    tested = effects[effects["p"].notna()]
    if tested.empty:
        return ["No effect could be tested: that takes results on at least two different splits."]
    unclear = tested[~tested["factor"].isin(tested.loc[tested["significant"], "factor"])]
    if unclear.empty:
        return []
    factors = unclear["factor"].unique()
    return [
        f"No level of {listed(factors, len(factors), 'or')} clearly changes {metric.words} "
        f"from its first: the intervals lie between {metric.number(unclear['low'].min(), '+')} and "
        f"{metric.difference(unclear['high'].max())}."
    ]


def _side_changes(study: Analysis) -> list[str]:
    """A warning for each level that changed other settings too, as `auto` may."""
    # The study sets the budgets itself, and the summary shows what came of them.
    settings = study.differences().drop(columns=list(LIMITING_STOPS), errors="ignore")
    sentences = []
    for contrast in study.design.effects():
        factor, level = contrast.labels["factor"], contrast.labels["level"]
        if factor == "strategy":
            continue
        own_field = factor.partition("__")[0]
        own_field = "selection" if own_field in ("mating", "survival") else own_field
        changed = [
            field
            for field, values in settings.drop(columns=own_field, errors="ignore").items()
            if any(_differ(values[one], values[other]) for one, other in contrast.terms)
        ]
        if changed:
            sentences.append(
                f"{factor}={level} also changed {listed(changed, most=len(changed))}, so its "
                f"effect is not that of {factor} alone."
            )
    return shortened(sentences, "levels that changed other settings")


def _differ(one: str, other: str) -> bool:
    return bool(one and other) and one != other  # a variant whose runs all failed has no settings


def _best_variant(study: Analysis) -> Iterator[str]:
    metric = describe(study.metric)
    means = study.by_dataset()[sorted(variant.name for variant in study.design.contenders)]
    if means.isna().all(axis=None):
        return
    best = means.loc[:, means.count() == means.count().max()].mean().idxmax()
    row = study.summary().loc[best]
    sentence = (
        f"The highest mean {metric.words} is {metric.value(row[study.metric])} ({best}), from "
        f"{100 * row['feature_fraction']:.3g}% of the features and "
        f"{100 * row['instance_fraction']:.3g}% of the instances."
    )
    if study.metric == "test_accuracy" and pd.notna(row["gap"]):
        sentence += (
            f" The search itself scored {row['search_accuracy']:.1%}, a gap of "
            f"{100 * row['gap']:+.1f} points."
        )
    yield sentence
    tests = study.against_baselines(per_dataset=is_judged_per_dataset(study))
    tests = tests[(tests["variant"] == best) & tests["effect"].notna()]
    for baseline, rows in tests.groupby("against", sort=False):
        clear = rows[rows["significant"]]
        verdict = "a clear difference" if len(clear) else "no clear difference"
        if len(clear) and len(rows) > 1:
            leads = (f"{r.dataset} ({metric.number(r.effect, '+')})" for r in clear.itertuples())
            verdict += f" on {listed(leads)}"
        yield f"That is {metric.difference(rows['effect'].mean())} against {baseline}: {verdict}."


def _sizes(study: Analysis) -> list[str]:
    """Only the largest effect on each axis, since size is seldom the question."""
    if study.design.compares_methods:
        return []
    columns = "instance_fraction", "feature_fraction"
    return [sentence for column in columns for sentence in _clear_effects(study, column)[:1]]


def _where(study: Analysis, dataset: str) -> str:
    is_one_of_several = len(study.datasets) > 1 and is_judged_per_dataset(study)
    return f" on {dataset}" if is_one_of_several else ""
