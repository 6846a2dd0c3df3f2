# SPDX-License-Identifier: GPL-2.0-or-later
"""Results of a benchmark run: medians with their spread, and ratios against targets."""

import json
import statistics
from dataclasses import dataclass, field


@dataclass
class Measure:
    """One quantity, taken round after round for each contender."""

    title: str
    unit: str
    samples: dict[str, list[float]] = field(default_factory=dict)
    verdicts: list[tuple[str, float, str, bool]] = field(default_factory=list)

    def add(self, contender: str, value: float) -> None:
        self.samples.setdefault(contender, []).append(value)

    def add_sums(self, contender: str, first: str, second: str) -> None:
        self.samples[contender] = [a + b for a, b in zip(self.samples[first], self.samples[second], strict=True)]

    def median(self, contender: str) -> float:
        return statistics.median(self.samples[contender])

    def spread(self, contender: str) -> tuple[float, float]:
        """The first and third quartiles."""
        values = self.samples[contender]
        if len(values) < 2:
            return values[0], values[0]
        first, _, third = statistics.quantiles(values, n=4, method="inclusive")
        return first, third

    def ratio(self, above: str, below: str) -> float:
        """The median of the rounds' own ratios, which a slow spell of the machine leaves alone."""
        pairs = zip(self.samples[above], self.samples[below], strict=True)
        return statistics.median(a / b for a, b in pairs)

    def at_least(self, what: str, value: float, target: float) -> None:
        self.verdicts.append((what, value, f">= {target:g}", value >= target))

    def at_most(self, what: str, value: float, target: float) -> None:
        self.verdicts.append((what, value, f"<= {target:g}", value <= target))

    def as_text(self) -> str:
        lines = [f"{self.title} ({self.unit}; median, quartiles)"]
        for contender in self.samples:
            first, third = self.spread(contender)
            lines.append(f"  {contender:42} {self.median(contender):10.2f}   {first:.2f} to {third:.2f}")
        for what, value, target, met in self.verdicts:
            lines.append(f"  {what:42} {value:10.2f}   target {target}: {'met' if met else 'MISSED'}")
        return "\n".join(lines) + "\n"

    def as_data(self) -> dict[str, object]:
        return {
            "title": self.title,
            "unit": self.unit,
            "results": {
                contender: {"median": self.median(contender), "quartiles": self.spread(contender), "samples": values}
                for contender, values in self.samples.items()
            },
            "targets": [
                {"what": what, "value": value, "target": target, "met": met}
                for what, value, target, met in self.verdicts
            ],
        }


def as_json(machine: str, measures: list[Measure]) -> str:
    return json.dumps({"machine": machine, "measures": [measure.as_data() for measure in measures]}, indent=1)
