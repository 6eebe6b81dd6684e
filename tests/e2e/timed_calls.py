"""Reads a report of --time, and knows what tests/workloads/timed.cc does."""
import json

# The counts for `timed odd_ways 40`: paired, with no return, and with no entry.
ODD_WAYS = {"recurses": (200, 0, 0), "jumps_out": (20, 20, 0), "throws": (20, 20, 0),
            "ends_thread": (20, 20, 0), "never_returns": (0, 1, 0), "yields": (79, 1, 0),
            **dict.fromkeys(("tail_only", "tail_start", "tail_end", "tail_to_library", "loops",
                             "does_nothing", "switches", "holds_data", "catches"), (40, 0, 0))}


class Calls(dict):
    """A JSON report's rows, by function."""

    def __init__(self, text):
        self.report = json.loads(text)
        super().__init__((row["function"], row) for row in self.report["rows"])
        self.paths = {tuple(row["path"]): row for row in self.report["paths"]}

    def counts(self):
        return {name: (row["calls"], row["no_return"], row["no_entry"])
                for name, row in self.items()}
