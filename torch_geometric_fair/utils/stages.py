"""The stages of a job announce themselves in this log, which the command line prints."""

import logging

LOG = logging.getLogger("torch_geometric_fair.stages")
announce = LOG.info
COMPILING = "Compiling, which only a first run needs"
