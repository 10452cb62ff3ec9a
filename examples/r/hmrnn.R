# libhmrnn from R. Load the library with dyn.load(), and source() this file.
#
# A model is list(initial, transition, emission), with transition[from, to] and
# emission[state, symbol]. Sequences are a list of vectors, or one vector. They hold the symbols
# 1..C, or labels (factors or strings) that name the columns of emission. NA is missing.
# States and positions count from 1.

hmm_log_likelihood <- function(model, sequences, normalize = FALSE) {
  x <- hmm_inputs(model, sequences, NULL, normalize)
  setNames(hmm_call("log_likelihood", x, scores = double(x$n))$scores, x$names)
}

hmm_expected_counts <- function(model, sequences, weights = NULL, normalize = FALSE) {
  x <- hmm_inputs(model, sequences, weights, normalize)
  out <- hmm_call("expected_counts", x, scores = double(x$n),
    initial = x$initial, transition = x$transition, emission = x$emission)
  c(list(log_likelihood = setNames(out$scores, x$names)), hmm_shaped_like(model, out))
}

# A list of matrices, [step, state].
hmm_smooth <- function(model, sequences, normalize = FALSE) {
  x <- hmm_inputs(model, sequences, NULL, normalize)
  posterior <- t(hmm_call("smooth", x, posterior = matrix(0, x$k, length(x$symbols)))$posterior)
  colnames(posterior) <- rownames(model$transition)
  lapply(hmm_steps(x), function(steps) posterior[steps, , drop = FALSE])
}

hmm_viterbi <- function(model, sequences, normalize = FALSE) {
  x <- hmm_inputs(model, sequences, NULL, normalize)
  out <- hmm_call("viterbi", x, path = integer(length(x$symbols)), scores = double(x$n))
  list(path = lapply(hmm_steps(x), function(steps) out$path[steps] + 1L),
    log_probability = setNames(out$scores, x$names))
}

hmm_fit <- function(start, sequences, weights = NULL, max_iter = 1000, tol = 1e-6,
                    normalize = FALSE) {
  stopifnot(length(max_iter) == 1, max_iter == as.integer(max_iter), length(tol) == 1)
  x <- hmm_inputs(start, sequences, weights, normalize)
  out <- hmm_call("fit", x, as.integer(max_iter), as.double(tol),
    initial = x$initial, transition = x$transition, emission = x$emission,
    log_likelihood = 0, n_iter = 0L, converged = FALSE)
  c(list(model = hmm_shaped_like(start, out)), out[c("log_likelihood", "n_iter", "converged")])
}

# C cannot see the sizes of its arguments, so they are checked here. It wants matrices row by row.
hmm_inputs <- function(model, sequences, weights, normalize) {
  if (!is.list(sequences)) sequences <- list(sequences)
  if (is.data.frame(sequences) || any(lengths(lapply(sequences, dim)) > 1) ||
    !all(vapply(sequences, function(s) is.null(s) || is.atomic(s), TRUE))) {
    stop("give sequences as a list of vectors, such as split(frame$symbol, frame$id)", call. = FALSE)
  }
  if (is.null(weights)) weights <- rep(1, length(sequences))
  k <- length(model$initial)
  stopifnot(
    is.numeric(model$initial), is.numeric(model$transition), is.numeric(model$emission),
    identical(dim(model$transition), c(k, k)), is.matrix(model$emission), nrow(model$emission) == k,
    is.numeric(weights), length(weights) == length(sequences)
  )
  codes <- lapply(seq_along(sequences), function(n) hmm_codes(sequences[[n]], n, model$emission))
  list(
    k = k, c = ncol(model$emission), n = length(sequences), names = names(sequences),
    initial = as.double(model$initial), transition = as.double(t(model$transition)),
    emission = as.double(t(model$emission)), normalize = isTRUE(normalize),
    symbols = as.integer(unlist(codes)), lengths = lengths(codes), weights = as.double(weights)
  )
}

hmm_codes <- function(values, n, emission) {
  symbols <- seq_len(ncol(emission))
  if (!is.numeric(values)) {
    values <- as.character(values)
    if (!is.null(colnames(emission))) symbols <- colnames(emission)
  }
  codes <- match(values, symbols)
  step <- which(is.na(codes) & !is.na(values))[1]
  if (!is.na(step)) {
    stop(sprintf("sequence %d has %s at step %d; use 1 to %d, a column name of emission, or NA",
      n, format(values[step]), step, ncol(emission)), call. = FALSE)
  }
  replace(codes - 1L, is.na(values), -1L)
}

hmm_call <- function(.name, .x, ...) {
  size <- 2048 # HMRNN_MESSAGE_SIZE
  out <- .C(paste0("hmrnn_r_", .name), c(.x$k, .x$c, .x$normalize, length(.x$symbols), .x$n),
    .x$initial, .x$transition, .x$emission, .x$symbols, .x$lengths, .x$weights,
    status = 0L, messages = matrix(raw(1), size, 2), ..., NAOK = TRUE, PACKAGE = "libhmrnn")
  said <- apply(out$messages, 2, function(bytes) trimws(rawToChar(bytes[bytes != 0])))
  if (nzchar(said[2])) warning(hmm_reworded(said[2]), call. = FALSE)
  if (out$status != 0) stop(hmm_reworded(said[1]), call. = FALSE)
  out
}

# The library's messages count from 0.
hmm_reworded <- function(text) {
  position <- "(\\b(sequence|step|row|states?) |(?<=\\d) and |\\[)\\K\\d+|\\d+(?=\\] is)"
  found <- gregexpr(position, text, perl = TRUE)
  regmatches(text, found) <- list(sprintf("%d", as.integer(regmatches(text, found)[[1]]) + 1L))
  sub("normalize=True", "normalize = TRUE", text, fixed = TRUE)
}

hmm_steps <- function(x) {
  ends <- cumsum(x$lengths)
  setNames(Map(function(end, size) end - size + seq_len(size), ends, x$lengths), x$names)
}

hmm_shaped_like <- function(model, out) {
  by_row <- function(name) {
    matrix(out[[name]], nrow(model[[name]]), byrow = TRUE, dimnames = dimnames(model[[name]]))
  }
  list(initial = setNames(out$initial, names(model$initial)),
    transition = by_row("transition"), emission = by_row("emission"))
}
