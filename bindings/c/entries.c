/* The functions of hmrnn.h, each forwarded to its namesake in calls.py. */
#include <errno.h>
#include <fenv.h>

#include "start.h"

/* The kernels need subnormal numbers, rounding to nearest and no traps, whatever the host has
 * chosen; and the host must not see the flags that they raise. */
#define FORWARD(function, entry, ...)                                                        \
    int host_errno = errno;                                                                  \
    fenv_t host_arithmetic;                                                                  \
    fegetenv(&host_arithmetic);                                                              \
    fesetenv(FE_DFL_ENV);                                                                    \
    *error_text = *warning_text = 0;                                                         \
    hmrnn_status status = HMRNN_UNAVAILABLE;                                                 \
    if (python_ready()) status = ((__typeof__(&function))entries[entry])(__VA_ARGS__);       \
    if (status == HMRNN_INTERRUPTED) repeat_interrupt();                                     \
    fesetenv(&host_arithmetic);                                                              \
    errno = host_errno;                                                                      \
    return status

hmrnn_status hmrnn_data_new(const int32_t *symbols, int64_t n_steps, const int32_t *lengths,
                            int64_t n_sequences, const double *weights, hmrnn_data **data) {
    FORWARD(hmrnn_data_new, DATA_NEW, symbols, n_steps, lengths, n_sequences, weights, data);
}

hmrnn_status hmrnn_data_free(hmrnn_data *data) {
    FORWARD(hmrnn_data_free, DATA_FREE, data);
}

hmrnn_status hmrnn_log_likelihood(const hmrnn_model *model, const hmrnn_data *data,
                                  double *log_likelihood) {
    FORWARD(hmrnn_log_likelihood, LOG_LIKELIHOOD, model, data, log_likelihood);
}

hmrnn_status hmrnn_expected_counts(const hmrnn_model *model, const hmrnn_data *data,
                                   double *log_likelihood, double *initial, double *transition,
                                   double *emission) {
    FORWARD(hmrnn_expected_counts, EXPECTED_COUNTS, model, data, log_likelihood, initial,
            transition, emission);
}

hmrnn_status hmrnn_smooth(const hmrnn_model *model, const hmrnn_data *data, double *posterior) {
    FORWARD(hmrnn_smooth, SMOOTH, model, data, posterior);
}

hmrnn_status hmrnn_viterbi(const hmrnn_model *model, const hmrnn_data *data, int32_t *path,
                           double *log_probability) {
    FORWARD(hmrnn_viterbi, VITERBI, model, data, path, log_probability);
}

hmrnn_status hmrnn_fit(const hmrnn_model *start, const hmrnn_data *data, int32_t max_iter,
                       double tol, double *initial, double *transition, double *emission,
                       hmrnn_fit_report *report) {
    FORWARD(hmrnn_fit, FIT, start, data, max_iter, tol, initial, transition, emission, report);
}

const char *hmrnn_error(void) { return error_text; }

const char *hmrnn_warning(void) { return warning_text; }
