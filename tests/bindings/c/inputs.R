# Run by test_programs.py.
dyn.load(file.path(commandArgs(trailingOnly = TRUE)[1], "libhmrnn.so"))
source("examples/r/hmrnn.R")

says <- function(code, words) {
  said <- tryCatch(code, condition = conditionMessage)
  if (!isTRUE(grepl(words, said, fixed = TRUE))) stop("wanted '", words, "', not: ", said)
}
m <- list(
  initial = c(0.6, 0.4), transition = rbind(c(0.7, 0.3), c(0.2, 0.8)),
  emission = rbind(c(no = 0.9, yes = 0.1, never = 0), c(0.2, 0.8, 0))
)
but <- function(...) modifyList(m, list(...))

reordered <- factor(c("no", NA, "yes"), levels = c("yes", "no"))
forms <- list(c(1, NA, 2), c(1L, NA, 2L), c(1, NaN, 2), c("no", NA, "yes"), reordered)
stopifnot(
  abs(hmm_log_likelihood(m, forms) + 1.30453006) < 1e-8,
  abs(hmm_log_likelihood(m, reordered) + 1.30453006) < 1e-8,
  abs(hmm_log_likelihood(but(initial = c(6, 4)), 1, normalize = TRUE) - log(0.62)) < 1e-12,
  identical(hmm_log_likelihood(m, list(NULL, 3)), c(0, -Inf)),
  length(hmm_smooth(m, list())) == 0,
  identical(lapply(hmm_smooth(m, list(1, NULL, 1:2)), nrow), list(1L, 0L, 2L)),
  identical(hmm_viterbi(m, list(NULL, 2))$path, list(integer(), 2L)),
  identical(hmm_fit(m, list(1:2, 2:1), max_iter = 2, tol = 0)[3:4], list(n_iter = 2L, converged = FALSE)),
  identical(parallel::mclapply(1:2, hmm_log_likelihood, model = m), lapply(1:2, hmm_log_likelihood, model = m))
)

says(hmm_smooth(m, list(1, c(1, 0))), "sequence 2 has 0 at step 2")
says(hmm_smooth(m, 1.5), "has 1.5 at step 1")
says(hmm_smooth(m, "maybe"), "has maybe")
says(hmm_smooth(m, diag(2)), "list of vectors")
says(hmm_smooth(m, data.frame(x = 1:2)), "list of vectors")
says(hmm_smooth(m, list(1, c(1, 1, 3))), "impossible at sequence 2, step 3")
says(hmm_smooth(but(transition = diag(3)), 1), "dim(model$transition)")
says(hmm_smooth(but(transition = t(m$transition)), 1), "row 1 of transition sums to 0.9")
says(hmm_smooth(but(transition = rbind(c(1, NA), 0:1)), 1), "transition[1, 2] is nan")
says(hmm_fit(m, list(1, 2), weights = 1), "length(weights)")
says(hmm_fit(m, list(1, 2), weights = c(1, -1)), "for sequence 2")
half <- matrix(0.5, 2, 2)
says(hmm_fit(list(initial = half[1, ], transition = half, emission = half), 1:2), "states 1 and 2")
cat("all passed\n")
