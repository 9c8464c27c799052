"""Speed and quality, each figure beside its yardstick. A module with `measure()` is a benchmark."""
