/* hmrnn.h for R's .C, which passes only pointers, returns nothing and has no type for a handle.
 *
 * `sizes` is K, C, normalize, S, N. `messages` is two buffers of HMRNN_MESSAGE_SIZE bytes, for the
 * error and the warning. examples/r/hmrnn.R calls these.
 */
#include <stdio.h>

#include "hmrnn.h"

#define INPUTS                                                                                \
    const int *sizes, const double *initial, const double *transition, const double *emission, \
        const int *symbols, const int *lengths, const double *weights, int *status, char *messages

#define WITH_INPUTS(function, ...)                                                      \
    hmrnn_model model = {sizes[0], sizes[1], initial, transition, emission, sizes[2]};  \
    hmrnn_data *data = NULL;                                                            \
    *status = hmrnn_data_new(symbols, sizes[3], lengths, sizes[4], weights, &data);     \
    char *warning = append(messages + HMRNN_MESSAGE_SIZE, messages, hmrnn_warning());   \
    if (*status == HMRNN_OK) *status = function(&model, data, __VA_ARGS__);             \
    if (data) append(warning, messages, hmrnn_warning());                               \
    snprintf(messages, HMRNN_MESSAGE_SIZE, "%s", hmrnn_error());                        \
    hmrnn_data_free(data)

/* Write as much of `text` at `end` as `messages` has room for, and return the new end. */
static char *append(char *end, const char *messages, const char *text) {
    while (*text && end < messages + 2 * HMRNN_MESSAGE_SIZE - 1) *end++ = *text++;
    *end = 0;
    return end;
}

void hmrnn_r_log_likelihood(INPUTS, double *log_likelihood) {
    WITH_INPUTS(hmrnn_log_likelihood, log_likelihood);
}

void hmrnn_r_expected_counts(INPUTS, double *log_likelihood, double *starts, double *moves,
                             double *emitted) {
    WITH_INPUTS(hmrnn_expected_counts, log_likelihood, starts, moves, emitted);
}

void hmrnn_r_smooth(INPUTS, double *posterior) { WITH_INPUTS(hmrnn_smooth, posterior); }

void hmrnn_r_viterbi(INPUTS, int *path, double *log_probability) {
    WITH_INPUTS(hmrnn_viterbi, path, log_probability);
}

void hmrnn_r_fit(INPUTS, const int *max_iter, const double *tol, double *new_initial,
                 double *new_transition, double *new_emission, double *log_likelihood, int *n_iter,
                 int *converged) {
    hmrnn_fit_report report = {0};
    WITH_INPUTS(hmrnn_fit, *max_iter, *tol, new_initial, new_transition, new_emission, &report);
    *log_likelihood = report.log_likelihood;
    *n_iter = report.n_iter;
    *converged = report.converged;
}
