"""The parts of `scripts/benchmark`. Each yields the lines of a Markdown table."""
