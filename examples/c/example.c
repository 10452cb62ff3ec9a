/* Score, decode and fit three short sequences. From the repository's root:
 *
 *     python -m hmrnn_core.bindings.c build/c
 *     cc examples/c/example.c -Ibuild/c -Lbuild/c -Wl,-rpath,"$PWD/build/c" -lhmrnn -o build/example
 *     build/example
 */
#include <stdio.h>
#include <stdlib.h>

#include <hmrnn.h>

enum { K = 2, C = 3, N = 3, S = 13 };

static void check(hmrnn_status status) {
    fputs(hmrnn_warning(), stderr);
    if (status != HMRNN_OK) {
        fprintf(stderr, "%s\n", hmrnn_error());
        exit(status);
    }
}

static void show(const char *name, const double *values, int size) {
    printf("%s:", name);
    for (int i = 0; i < size; i++) printf(" %.12g", values[i]);
    printf("\n");
}

int main(void) {
    const double initial[K] = {0.6, 0.4};
    const double transition[K * K] = {0.7, 0.3, 0.2, 0.8};
    const double emission[K * C] = {0.7, 0.2, 0.1, 0.1, 0.3, 0.6};
    const hmrnn_model model = {K, C, initial, transition, emission, 0};

    const int32_t symbols[S] = {0, 0, 1, 2, 2, 0, HMRNN_MISSING, 2, 1, 2, 2, 0, 1};
    const int32_t lengths[N] = {5, 7, 1};
    const double weights[N] = {1, 2, 1};
    hmrnn_data *data;
    check(hmrnn_data_new(symbols, S, lengths, N, weights, &data));

    double scores[N];
    check(hmrnn_log_likelihood(&model, data, scores));
    show("log-likelihood", scores, N);

    double starts[K], moves[K * K], emitted[K * C];
    check(hmrnn_expected_counts(&model, data, scores, starts, moves, emitted));
    show("transition counts", moves, K * K);

    double posterior[S * K];
    check(hmrnn_smooth(&model, data, posterior));
    show("posterior of sequence 1, step 1", posterior + (lengths[0] + 1) * K, K);

    int32_t path[S];
    check(hmrnn_viterbi(&model, data, path, scores));
    printf("paths:");
    for (int i = 0; i < S; i++) printf(" %d", path[i]);
    printf("\n");

    hmrnn_fit_report report;
    check(hmrnn_fit(&model, data, 5, 0.0, starts, moves, emitted, &report));
    show("fitted emission", emitted, K * C);
    show("fitted log-likelihood", &report.log_likelihood, 1);

    check(hmrnn_data_free(data));
    return 0;
}
