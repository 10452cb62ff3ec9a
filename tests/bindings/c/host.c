/* A host with settings of its own. It opens the library `argv[1]` privately,
 * makes its first calls from two threads, forks, and checks that nothing of its own has changed. */
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <hmrnn.h>

#define CALL(name) ((__typeof__(&name))dlsym(library, #name))

enum { N = 2000, T = 200 }; /* enough for Numba's threads */
static const double initial[] = {0.6, 0.4}, transition[] = {0.7, 0.3, 0.2, 0.8};
static const double emission[] = {0.9, 0.1, 0.2, 0.8};
static const hmrnn_model model = {2, 2, initial, transition, emission, 0};
static int32_t symbols[N * T], lengths[N];
static void *library;
static pthread_barrier_t together;

static double score_last(void) {
    hmrnn_data *data;
    double scores[N];
    assert(CALL(hmrnn_data_new)(symbols, N * T, lengths, N, NULL, &data) == HMRNN_OK);
    assert(CALL(hmrnn_log_likelihood)(&model, data, scores) == HMRNN_OK);
    assert(CALL(hmrnn_data_free)(data) == HMRNN_OK);
    return scores[N - 1];
}

/* Each thread is left with an error of its own. */
static void *work(void *result) {
    pthread_barrier_wait(&together);
    double first = score_last();
    for (int i = 0; i < 20; i++) assert(score_last() == first);
    hmrnn_data *data;
    long size = -(long)result;
    assert(CALL(hmrnn_data_new)(NULL, size, NULL, 0, NULL, &data) == HMRNN_INVALID);
    pthread_barrier_wait(&together);
    assert(atol(CALL(hmrnn_error)() + strlen("n_steps is ")) == size);
    *(double *)result = first;
    return NULL;
}

static void describe_process(char *text) {
    text += sprintf(text, "%s %d %d %d", setlocale(LC_ALL, NULL), fegetround(), fegetexcept(),
                    fetestexcept(FE_ALL_EXCEPT));
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        text += sprintf(text, " %p %d", (void *)action.sa_handler, sigismember(&blocked, number));
    }
    for (char **variable = environ; *variable; variable++) text += sprintf(text, " %s", *variable);
}

int main(int argc, char **argv) {
    assert(argc == 3);
    alarm(300); /* only to end a deadlock */
    for (int i = 0; i < N * T; i++) symbols[i] = i % 7 % 2;
    for (int n = 0; n < N; n++) lengths[n] = T;
    library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    assert(library);

    static char before[1 << 16], after[1 << 16];
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW);
    describe_process(before);

    double scores[3];
    if (!strcmp(argv[2], "main-first")) score_last();
    pthread_t threads[2];
    pthread_barrier_init(&together, NULL, 2);
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, work, &scores[i]);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);

    pid_t child = fork();
    if (!child) {
        alarm(300);
        _exit(score_last() != scores[0]);
    }
    int ending;
    assert(waitpid(child, &ending, 0) == child && ending == 0);

    dlclose(library);
    library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    errno = EDOM;
    scores[2] = score_last();
    assert(errno == EDOM);

    describe_process(after);
    if (strcmp(before, after)) return fprintf(stderr, "%s\n%s\n", before, after), 1;
    printf("%a %a %a\n", scores[0], scores[1], scores[2]);
    return 0;
}
