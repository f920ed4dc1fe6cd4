"""The environment variables that set how libraries use threads. Imports none of those libraries."""

import os


def thread_variables():
    """Those that are set, such as OMP_NUM_THREADS and OPENBLAS_THREAD_TIMEOUT."""
    libraries = ("OMP_", "OPENBLAS_", "GOTO_", "MKL_", "VECLIB_", "BLIS_", "ITK_", "VTK_")
    return [name for name in os.environ if name.startswith(libraries) and "THREAD" in name]


def default_environment():
    """This process's environment as a user has it, with none of them."""
    return {name: os.environ[name] for name in os.environ.keys() - thread_variables()}
