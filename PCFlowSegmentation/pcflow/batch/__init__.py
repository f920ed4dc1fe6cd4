"""Every study under a folder: found, analysed in worker processes, and summarised.

Workers only read and compute. The one process that holds the ledger writes every file, so a kill
at any moment, of anything, leaves a folder from which the next run can go on.
"""

from pcflow.batch.running import Batch, run_batch

__all__ = ["Batch", "run_batch"]
