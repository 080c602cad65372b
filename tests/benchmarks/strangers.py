"""Refit `Gallery`'s open-set model, write `open_set_model.toml`, and tabulate its error rates.

It needs the Yale sets, and DFE_AR, DFE_MUCT and DFE_LFW. It saves numbers only.
"""

import os

import pandas as pd
from tqdm import tqdm

from dfe_lib.display import Table
from dfe_lib.gallery._open_set_model import MODEL_PATH
from dfe_lib.gallery.gallery import DEFAULT_TARGET_FPIR
from tests.benchmarks.open_set_fit import (
    calibrate_model,
    compute_decision_margins,
    fit_ensemble,
    select_parameters,
)
from tests.benchmarks.open_set_trials import (
    CONFIG,
    NON_MATED,
    collect_searches,
    load_development_sources,
    load_evaluation_sources,
    run_trials,
)
from tests.benchmarks.timing import TABLE_DIRECTORY


def format_model(model):
    """Return the text of `open_set_model.toml`."""
    lines = ["# Written by `make bench PART=strangers`, from tests/benchmarks/trials.toml."]
    for name, grid in CONFIG["parameters"].items():
        lines += [f"# {grid['description']}", f"{name} = {getattr(model, name)}"]
    lines += [
        "# Decision margins, and the probability that an impostor's is as large. That is the FPIR",
        "# in the hardest trials, divided by their `fpir_safety_factor` to allow for other people.",
        f"margin_knots = {model.margin_knots}",
        f"fpir_knots = {model.fpir_knots}",
        "",
        "# A margin is a weighted sum of `DecisionFeatures.to_columns()`. "
        "Each inner list is one fit.",
        "[weights]",
        *(f"{name} = {weights}" for name, weights in model.weights.items()),
    ]
    return "\n".join(lines) + "\n"


def compute_percent_rates(test_searches, ensemble, training_searches):
    """Return each cell's FPIR or TPIR at the default `false_accept`."""
    training_margins = compute_decision_margins(training_searches, ensemble)
    threshold = training_searches.compute_threshold(training_margins, DEFAULT_TARGET_FPIR)
    is_accepted = compute_decision_margins(test_searches, ensemble) > threshold
    return 100 * test_searches.compute_rates(is_accepted)


def summarise_cells(cells):
    """Return one row of strangers.csv, by column heading."""
    fpirs = cells.rate[cells.kind == NON_MATED]
    exceeding_count = (fpirs > 100 * DEFAULT_TARGET_FPIR).sum()
    return {
        "TPIR of posed photos": cells.rate[cells.kind == "posed"].mean(),
        "mean FPIR": fpirs.mean(),
        "highest FPIR": fpirs.max(),
        "cells above 5%": f"{exceeding_count} of {len(fpirs)}",
    }


def write_rate_tables(development, evaluation, ensemble):
    """Write the rates of each trial, and their summary for each source."""
    cells_by_split = {
        split: searches.cells.assign(rate=compute_percent_rates(searches, ensemble, development))
        for split, searches in [("development", development), ("evaluation", evaluation)]
    }
    cells = pd.concat(cells_by_split, names=["people", None])
    by_trial = cells.groupby(["people", "source", "kind", "condition"], sort=False).rate
    Table(by_trial.agg(["mean", "min", "max"])).to_csv(TABLE_DIRECTORY / "strangers_trials.csv")

    by_source = cells.groupby(["people", "source"], sort=False)
    rows = {key: summarise_cells(source_cells) for key, source_cells in by_source}
    table = Table(pd.DataFrame(rows).T.rename_axis(["people", "source"]))
    table.to_csv(TABLE_DIRECTORY / "strangers.csv")
    print(table, flush=True)


def write_ablation_table(searches, ensemble, feature_names):
    """Write the TPIR that is lost when each feature and its cohort mean are omitted."""
    rates = compute_percent_rates(searches, ensemble, searches)
    optional_names = [
        name
        for name in feature_names
        if name not in ("score", "intercept") and not name.startswith("cohort_")
    ]
    losses = {}
    for name in tqdm(optional_names, desc="features"):
        remaining_names = [
            other for other in feature_names if other not in (name, f"cohort_{name}")
        ]
        ablated_ensemble = fit_ensemble(searches, remaining_names)
        ablated_rates = compute_percent_rates(searches, ablated_ensemble, searches)
        losses[name] = searches.compute_cell_weights() @ (rates - ablated_rates)
    table = Table(pd.Series(losses, name="TPIR lost (points)").rename_axis("term"))
    table.to_csv(TABLE_DIRECTORY / "strangers_terms.csv")
    print(table)


def main():
    unset_variables = {"DFE_AR", "DFE_MUCT", "DFE_LFW"} - set(os.environ)
    if unset_variables:
        print(f"strangers: not run, since {min(unset_variables)} is not set")
        return
    sources = load_development_sources()
    model = select_parameters(sources)
    development = collect_searches(run_trials(sources, model), model)
    feature_names = [name for name in development.features if name not in CONFIG["unused_features"]]
    ensemble = fit_ensemble(development, feature_names)
    model = calibrate_model(model, development, ensemble)
    MODEL_PATH.write_text(format_model(model), "utf-8")

    evaluation = collect_searches(run_trials(load_evaluation_sources(), model), model)
    write_rate_tables(development, evaluation, ensemble)
    write_ablation_table(development, ensemble, feature_names)
