# Score, decode and fit three patients' visits. From the repository's root:
#
#     python -m hmrnn_core.bindings.c build/c
#     Rscript examples/r/example.R build/c

dyn.load(file.path(commandArgs(trailingOnly = TRUE)[1], "libhmrnn.so"))
source("examples/r/hmrnn.R")

states <- c("well", "ill")
model <- list(
  initial = c(well = 0.6, ill = 0.4),
  transition = matrix(c(0.7, 0.3, 0.2, 0.8), 2, byrow = TRUE, dimnames = list(states, states)),
  emission = rbind(well = c(none = 0.7, mild = 0.2, severe = 0.1), ill = c(0.1, 0.3, 0.6))
)
visits <- data.frame(
  patient = rep(c("a", "b", "c"), c(5, 7, 1)),
  symptom = c(
    "none", "none", "mild", "severe", "severe",
    "none", NA, "severe", "mild", "severe", "severe", "none",
    "mild"
  )
)
sequences <- split(visits$symptom, visits$patient)
weights <- c(1, 2, 1)

options(digits = 10)
print(hmm_log_likelihood(model, sequences))
print(hmm_expected_counts(model, sequences, weights)$transition)
print(hmm_smooth(model, sequences)$b[2, ])
print(unsplit(hmm_viterbi(model, sequences)$path, visits$patient))

fit <- hmm_fit(model, sequences, weights, max_iter = 5, tol = 0)
print(fit$model$emission)
print(fit$log_likelihood)
