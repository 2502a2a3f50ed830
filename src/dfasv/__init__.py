"""Speaker verification with GMM-UBM systems. `dfasv.api` enrolls and verifies; `run.sh` trains."""

__version__ = "2.0.0"
