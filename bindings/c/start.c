/* Start Python, or join the host's, and fetch the callbacks from it.
 *
 * libpython is opened rather than linked. So its absence is a status and not a loader's error, a
 * host that has a Python never gets a second, and extension modules see it under RTLD_LOCAL.
 */
#include <Python.h>

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "environment.h" /* written by the build */
#include "start.h"

#define PY(name) ((__typeof__(&name))dlsym(python, #name))
#define FAIL(...) (void)snprintf(failure, sizeof failure, __VA_ARGS__)
#define REBUILD "; build libhmrnn again, with python -m hmrnn_core.bindings.c"

void *entries[N_ENTRIES];
_Thread_local char error_text[HMRNN_MESSAGE_SIZE], warning_text[HMRNN_MESSAGE_SIZE];

static void *python;
static int owned; /* whether this library started it */
static char failure[HMRNN_MESSAGE_SIZE];
static atomic_int connected, ended;

/* Python must be told of a host's fork(): its locks and Numba's threads do not survive one. */
static _Thread_local int forking;

static void before_fork(void) {
    /* A thread that holds the GIL is forking from Python, which then sees to this itself. */
    forking = !ended && !PY(PyGILState_Check)();
    if (forking) {
        PY(PyGILState_Ensure)();
        PY(PyOS_BeforeFork)();
    }
}

static void after_fork_in_parent(void) {
    if (forking) {
        PY(PyOS_AfterFork_Parent)();
        PY(PyGILState_Release)(PyGILState_UNLOCKED);
    }
}

static void after_fork_in_child(void) {
    if (forking) {
        PY(PyOS_AfterFork_Child)();
        PY(PyEval_SaveThread)(); /* Releasing could delete the interpreter's only thread state. */
    }
}

/* Isolated, Python leaves the locale and stdio alone, and ignores the host's PYTHON* variables. */
static PyStatus initialize(void) {
    PyPreConfig early;
    PY(PyPreConfig_InitIsolatedConfig)(&early);
    early.utf8_mode = 1;
    PyStatus status = PY(Py_PreInitialize)(&early);
    if (PY(PyStatus_Exception)(status)) return status;

    PyConfig config;
    PY(PyConfig_InitIsolatedConfig)(&config);
    config.isolated = 0; /* which would overrule the next line */
    config.user_site_directory = USER_SITE;
    status = PY(PyConfig_SetBytesString)(&config, &config.executable, EXECUTABLE);
    if (!PY(PyStatus_Exception)(status)) status = PY(Py_InitializeFromConfig)(&config);
    PY(PyConfig_Clear)(&config);
    return status;
}

static void start_python(void) {
    python = RTLD_DEFAULT;
    if (!PY(Py_IsInitialized) && !(python = dlopen(LIBPYTHON, RTLD_NOW | RTLD_GLOBAL)))
        return FAIL("%s" REBUILD, dlerror());
    if (PY(Py_IsInitialized)()) return;

    if (!PY(Py_Version) || *PY(Py_Version) >> 16 != PY_VERSION_HEX >> 16)
        return FAIL("this process has loaded a Python other than " PY_VERSION REBUILD " in it");
    /* Python would print a page about these, or carry on with another environment. */
    const char *needed[] = {EXECUTABLE, STANDARD_LIBRARY, PACKAGES};
    for (size_t i = 0; i < sizeof needed / sizeof *needed; i++)
        if (access(needed[i], F_OK)) return FAIL("%s is gone" REBUILD, needed[i]);

    /* The first import of _signal takes over SIGINT, whatever the configuration says. */
    struct sigaction interrupt;
    sigaction(SIGINT, NULL, &interrupt);
    PyStatus status = initialize();
    if (PY(PyStatus_Exception)(status))
        return FAIL("Python did not start: %s" REBUILD, status.err_msg ? status.err_msg : "exit");
    PY(Py_DecRef)(PY(PyImport_ImportModule)("_signal"));
    sigaction(SIGINT, &interrupt, NULL);
    PY(PyEval_SaveThread)();
    owned = 1;
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static char *message(int is_warning) { return is_warning ? warning_text : error_text; }

static void note_the_end(void) { ended = 1; }

/* Run connect.py, with the GIL. */
static void connect_python(void) {
    static int watching;
    if (!watching++) PY(Py_AtExit)(note_the_end);
    PyObject *names = PY(PyDict_New)(), *answer = NULL;
    PyObject *ran = names ? PY(PyRun_StringFlags)(CONNECT, Py_file_input, names, names, 0) : NULL;
    if (ran)
        answer = PY(PyObject_CallFunction)(
            PY(PyDict_GetItemString)(names, "connect"), "ssiKK", FOLDERS, FINGERPRINT, owned,
            (unsigned long long)(uintptr_t)entries, (unsigned long long)(uintptr_t)message);
    const char *problem = answer ? PY(PyBytes_AsString)(answer) : NULL;
    PY(PyErr_Clear)();
    if (problem && !*problem) {
        connected = 1;
    } else {
        snprintf(error_text, sizeof error_text, "%s", problem ? problem : "Python is unusable");
    }
    PY(Py_DecRef)(answer);
    PY(Py_DecRef)(ran);
    PY(Py_DecRef)(names);
}

int python_ready(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static pthread_mutex_t connecting = PTHREAD_MUTEX_INITIALIZER;

    if (ended) {
        strcpy(error_text, "this process has shut its Python down");
        return 0;
    }
    if (connected) return 1;
    pthread_once(&once, start_python);
    if (*failure) {
        strcpy(error_text, failure);
        return 0;
    }
    /* The caller may hold the GIL, and must not while it waits for the thread that connects. */
    PyGILState_STATE gil = PY(PyGILState_Ensure)();
    PyThreadState *thread = PY(PyEval_SaveThread)();
    pthread_mutex_lock(&connecting);
    PY(PyEval_RestoreThread)(thread);
    if (!connected) connect_python();
    int ready = connected;
    pthread_mutex_unlock(&connecting);
    PY(PyGILState_Release)(gil);
    return ready;
}

void repeat_interrupt(void) { PY(PyErr_SetInterrupt)(); }
