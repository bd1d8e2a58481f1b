"""`python -m benchmarks [SECTION]...` prints each section's measurements as a Markdown table."""

import sys

from benchmarks.sections import main

sys.exit(main(sys.argv[1:]))
