"""Speed and quality benchmarks, each with its baseline. `docs/benchmarks.md` has the results."""

import lowres  # noqa: F401  Installs the import hook that fairseq needs.
