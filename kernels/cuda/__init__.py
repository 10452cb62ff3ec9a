"""The CUDA machine, on which a lane is a thread and a task is a block."""
