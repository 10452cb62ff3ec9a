"""Rerun the paper's experiments, and refresh the tables and plots of docs/paper.md."""

from pathlib import Path

from examples.paper import cohorts, plots, published, recovery, tables, timing

DOCS = Path(__file__).parents[2] / "docs"
METHODS = {"HMRNN": recovery.adam, "Baum-Welch": recovery.baum_welch, "hmmlearn": recovery.hmmlearn}
FITS = dict(
    zip(published.MODELS, (cohorts.baum_welch, cohorts.network, cohorts.augmented), strict=True)
)


def synthetic(design: recovery.Design, images: Path) -> dict[str, str]:
    results = {}
    for name, method in METHODS.items():
        print(f"Section 4.1: {name}", flush=True)
        results[name] = recovery.run(method, design)
    images.mkdir(exist_ok=True)
    plots.likelihoods(results, images / "paper-likelihoods.png")
    plots.estimates(results, design.truth, images / "paper-estimates.png")
    results["HMRNN, constant rate"] = recovery.run(recovery.untuned_adam, design)
    return {"agreement": tables.agreement(results, design.truth), "costs": tables.costs(results)}


def simulated_cohort(assessment: str) -> str:
    print(f"Section 4.2: simulated {assessment} scores", flush=True)
    printed = published.TABLES[assessment]
    cohort, truth = cohorts.simulate(printed[-1])
    columns = {f"Paper: {name}": column for name, column in zip(FITS, printed, strict=True)}
    columns["Simulated: truth"] = truth
    for name, fit in FITS.items():
        columns[f"Simulated: {name}"] = cohorts.timed(fit, cohort, cohorts.PAPER_TOLERANCE)
    return tables.models(columns, digits=2)


def real_cohort() -> str:
    print("Section 4.2: liver patients", flush=True)
    cohort = cohorts.liver_patients()
    fits = FITS | {"Covariates only": cohorts.covariates_only}
    return tables.models(
        {name: cohorts.timed(fit, cohort, cohorts.TIGHT_TOLERANCE) for name, fit in fits.items()},
        digits=3,
    )


def main(design: recovery.Design, docs: Path) -> None:
    blocks = synthetic(design, docs / "images")
    blocks |= {assessment: simulated_cohort(assessment) for assessment in published.TABLES}
    blocks["pbcseq"] = real_cohort()
    blocks["machine"] = timing.conditions()
    page = docs / "paper.md"
    page.write_text(tables.fill(page.read_text("utf-8"), blocks), "utf-8")
    print(blocks["agreement"], blocks["costs"], f"Wrote {page}", sep="\n\n")


if __name__ == "__main__":
    main(recovery.simulate(), DOCS)
