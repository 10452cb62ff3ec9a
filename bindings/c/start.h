/* What start.c offers to entries.c. */
#include "hmrnn.h"

#pragma GCC visibility push(hidden)

/* Python's callbacks, in the order of ENTRIES in calls.py. */
enum { DATA_NEW, DATA_FREE, LOG_LIKELIHOOD, EXPECTED_COUNTS, SMOOTH, VITERBI, FIT, N_ENTRIES };
extern void *entries[N_ENTRIES];

extern _Thread_local char error_text[HMRNN_MESSAGE_SIZE], warning_text[HMRNN_MESSAGE_SIZE];

/* Whether `entries` can be called. If not, `error_text` says why. */
int python_ready(void);

/* Give a Python host back the KeyboardInterrupt that ended a call. */
void repeat_interrupt(void);

#pragma GCC visibility pop
