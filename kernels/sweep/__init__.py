"""The one forward-backward sweep.

forward.py, backward.py    the recurrence and its gradient. Read these first
backtrace.py       Viterbi's way back, in place of the gradient
task.py            the loop over a task's groups of sequences, and over windows of their steps

The loops call on parts, each of which does nothing in the calls that do not need it:

history.py         what the forward loop keeps for the backward one
likelihood.py      the log-likelihood, a step at a time
error_bounds.py    whether the result can be vouched for
outputs.py         the results for each step
boundaries.py      what enters and leaves a chunk of a long sequence
filter_vjp.py      a loss on the filter's states

parts.py gathers them. They are written in the operations of ops.py and io.py, work in the memory of
workspace.py, and are switched on by conditions.py.
"""
