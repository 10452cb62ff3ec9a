/* Hidden Markov models with categorical emissions.
 *
 * There are N sequences with S steps in all, K states and C symbols. Matrices are row-major, and
 * everything counts from 0. Per-step arrays hold the sequences end to end, without padding.
 *
 * A call that fails leaves its outputs untouched. No pointer is kept after a call, an output may
 * be the memory of an input, and an array of no elements may be NULL. Any thread may call at any
 * time, and threads may share models and data.
 */
#ifndef HMRNN_H
#define HMRNN_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    HMRNN_OK = 0,
    HMRNN_INVALID = 1,     /* an argument is wrong */
    HMRNN_IMPOSSIBLE = 2,  /* a sequence has probability 0, and so no posterior */
    HMRNN_NO_MEMORY = 3,
    HMRNN_UNAVAILABLE = 4, /* the Python environment that built the library is gone or changed */
    HMRNN_INTERRUPTED = 5, /* by Ctrl-C, in a process that runs Python itself */
    HMRNN_INTERNAL = 6     /* a fault of the library */
} hmrnn_status;

enum {
    HMRNN_MISSING = -1,       /* as a symbol: the chain advances and emits nothing */
    HMRNN_MESSAGE_SIZE = 2048 /* the most bytes in a message, with its terminator */
};

/* Probabilities, in the caller's memory. Rows sum to 1 within 1e-6, unless `normalize` is set. */
typedef struct {
    int32_t n_states;
    int32_t n_symbols;
    const double *initial;    /* [K] */
    const double *transition; /* [K * K]: [from * K + to] */
    const double *emission;   /* [K * C]: [state * C + symbol] */
    int32_t normalize;        /* nonzero: read each row as if rescaled to sum to 1 */
} hmrnn_model;

/* Sequences, checked and packed once for any number of calls. */
typedef struct hmrnn_data hmrnn_data;

typedef struct {
    double log_likelihood; /* the weighted total for the fitted model */
    int32_t n_iter;        /* updates made */
    int32_t converged;     /* 0 if the iterations ran out */
} hmrnn_fit_report;

/* Copy `symbols` [S], whose `lengths` [N] add up to `n_steps`. `weights` [N] are frequencies, which
 * enter counts and fits only; NULL means all 1. */
hmrnn_status hmrnn_data_new(const int32_t *symbols, int64_t n_steps, const int32_t *lengths,
                            int64_t n_sequences, const double *weights, hmrnn_data **data);

/* Release `data`, once the calls that are using it return. NULL is allowed, as for free(). */
hmrnn_status hmrnn_data_free(hmrnn_data *data);

/* `log_likelihood` [N]: 0 for an empty sequence, and -INFINITY for an impossible one. */
hmrnn_status hmrnn_log_likelihood(const hmrnn_model *model, const hmrnn_data *data,
                                  double *log_likelihood);

/* `log_likelihood` [N], and the weighted expected counts, in the shapes of the parameters. */
hmrnn_status hmrnn_expected_counts(const hmrnn_model *model, const hmrnn_data *data,
                                   double *log_likelihood, double *initial, double *transition,
                                   double *emission);

/* `posterior` [S * K]: [step * K + state], given the step's whole sequence. */
hmrnn_status hmrnn_smooth(const hmrnn_model *model, const hmrnn_data *data, double *posterior);

/* The most probable `path` [S], and its `log_probability` [N] jointly with the observations. */
hmrnn_status hmrnn_viterbi(const hmrnn_model *model, const hmrnn_data *data, int32_t *path,
                           double *log_probability);

/* Baum-Welch from `start`, until an update gains less than `tol` or `max_iter` have been made;
 * a `tol` of 0 makes them all. The fitted parameters have the shapes of those of `start`. */
hmrnn_status hmrnn_fit(const hmrnn_model *start, const hmrnn_data *data, int32_t max_iter,
                       double tol, double *initial, double *transition, double *emission,
                       hmrnn_fit_report *report);

/* Why this thread's latest call failed, and what it warned of, in UTF-8; "" if there is nothing
 * to say. The thread's next call of a function above overwrites both. */
const char *hmrnn_error(void);
const char *hmrnn_warning(void);

#ifdef __cplusplus
}
#endif

#endif
