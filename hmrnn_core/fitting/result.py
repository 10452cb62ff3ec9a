"""What a fit returns."""

import math
from dataclasses import dataclass, field

from hmrnn_core.data import steps
from hmrnn_core.fitting import report
from hmrnn_core.fitting.objective.data_summary import DataTotals
from hmrnn_core.fitting.objective.problem import Problem
from hmrnn_core.fitting.uncertainty.standard_errors import StandardErrors, standard_errors
from hmrnn_core.lazy import lazy_property
from hmrnn_core.model.hmm import HMM
from hmrnn_core.results import Array


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted model, and how the fit went. It holds on to the data, for its standard errors."""

    model: HMM
    history: Array  # of the best run: the weighted log-likelihood at its start and each update
    converged: bool  # false if that run's iterations ran out
    method: str
    restarts: Array  # where each run ended or was dropped: log-likelihood plus any log prior
    n_best: int  # independent starts that came within 0.01 of the best, or led to a run that did
    n_independent: int  # starts that are not perturbations of another run
    n_passes: int  # over the data, by all runs
    n_observations: float  # BIC's n: the steps that are not missing, weighted
    _totals: DataTotals = field(repr=False)
    _unit: float = field(repr=False)  # see `DataSummary.unit`
    _problem: Problem = field(repr=False)

    @property
    def log_likelihood(self) -> float:
        """The weighted total for `model`, without any prior."""
        return float(self.history[-1])

    @property
    def n_iter(self) -> int:
        """Updates that the best run made."""
        return len(self.history) - 1

    @property
    def n_parameters(self) -> int:
        """Free parameters. Structural zeros, frozen parts and one entry of each row are not."""
        return self._problem.space.count_free()

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        log_n = math.log(self.n_observations) if self.n_observations else math.nan
        return log_n * self.n_parameters - 2 * self.log_likelihood

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        if "_errors" in state:  # they are pickled without the data
            self._errors.interval_finder.problem = self._problem

    @lazy_property
    def _errors(self) -> StandardErrors:
        return standard_errors(self._problem, self.model, self.converged, self._unit)

    def standard_errors(self) -> StandardErrors:
        """Those of the probabilities, from the exact Hessian. It takes a sweep for each."""
        return self._errors

    def _describe_data(self) -> dict[str, str]:
        totals = self._totals
        facts = {
            "Sequences": str(totals.n_sequences),
            "Steps": f"{self.n_observations:.12g} observed, {totals.n_missing:.12g} missing",
        }
        if totals.total_weight != totals.n_sequences:
            facts["Sequences"] += f", of total weight {totals.total_weight:.12g}"
            facts["Steps"] += ", weighted"
        if self.model.step is not None:
            facts["Time step"] = steps.show(self.model.step)
        return facts

    def _describe_search(self) -> dict[str, str]:
        ending = "converged" if self.converged else "NOT converged"
        facts = {
            "Method": f"{self.method}, {ending} after {self.n_iter} updates",
            "Starts": f"{self.n_best} of {self.n_independent} reached the best value",
        }
        if n_perturbed := self.restarts.size - self.n_independent:
            facts["Perturbed runs"] = (
                f"{n_perturbed}, counted with the independent start that each came from"
            )
        if self.n_best == 1 < self.n_independent:
            facts["NOT confirmed"] = "a higher maximum may exist; try more restarts"
        return facts

    def summary(self, *, standard_errors: bool = True) -> str:
        """The data, the fit and its estimates, as text to print."""
        facts = {
            **self._describe_data(),
            "States, symbols": f"{self.model.n_states}, {self.model.n_symbols}",
            "Log-likelihood": f"{self.log_likelihood:.4f}",
            "Free parameters": str(self.n_parameters),
            "AIC": f"{self.aic:.2f}",
            "BIC": f"{self.bic:.2f}, with n = {self.n_observations:.12g} observed steps",
            **self._describe_search(),
        }
        errors = self._errors if standard_errors else None
        return report.summary(facts, self.model, self._totals, errors)

    def __repr__(self) -> str:
        ending = "converged" if self.converged else "not converged"
        starts = f"; {self.n_best} of {self.n_independent} independent starts reached it"
        return (
            f"<Fit: log-likelihood {self.log_likelihood:.4f}, {ending} after {self.n_iter} updates"
            f"{starts * (self.n_independent > 1)}>"
        )
