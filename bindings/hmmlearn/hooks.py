"""Which of hmmlearn's methods a user has overridden, and so must still be called."""

from collections.abc import Mapping

from hmmlearn.base import BaseHMM

# These see one sequence at a time. Their results can still be swept together.
DENSITY = frozenset(
    {"_compute_log_likelihood", "_compute_likelihood", "_compute_log_weighted_gaussian_densities"}
)
# These take or give lattices, or stand for a whole recursion: hmmlearn's own loop has to run.
_POSTERIORS = frozenset({"_compute_posteriors_log", "_compute_posteriors_scaling"})
SCORING = _POSTERIORS | {"_score_log", "_score_scaling"}
E_STEP = _POSTERIORS | {
    "_fit_log",
    "_fit_scaling",
    "_accumulate_sufficient_statistics",
    "_accumulate_sufficient_statistics_log",
    "_accumulate_sufficient_statistics_scaling",
    "_compute_log_weighted_gaussian_densities",
}
DECODING = {
    "viterbi": frozenset({"_decode_viterbi"}),
    "map": SCORING | {"_decode_map", "score_samples", "_score"},
}
# These run between the E-steps of a fit, and may change X in place, as imputation does.
BETWEEN_STEPS = frozenset({"_do_estep", "_estep_begin", "_do_mstep"})

_NAMES = DENSITY.union(E_STEP, BETWEEN_STEPS, *DECODING.values())


def record(cls: type) -> dict[str, object]:
    """The hooks as `cls` has them now."""
    return {name: getattr(cls, name) for name in _NAMES if hasattr(cls, name)}


def overridden(model: BaseHMM, recorded: Mapping[str, object]) -> set[str]:
    """The hooks that a subclass, a patch or the instance itself has replaced."""
    cls = type(model)
    own = vars(model)
    return {name for name, was in recorded.items() if getattr(cls, name) is not was or name in own}
