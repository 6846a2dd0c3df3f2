# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes PCP archives with PCP's own import library, for machines and moments that we cannot stage."""

import struct
from pathlib import Path

import cpmapi
from pcp import pmi

START = 1_800_000_000
UNITS = {
    "tally.memory.": (1, 0, 0, cpmapi.PM_SPACE_BYTE, 0, 0),
    "tally.event.": (0, 0, 0, 0, 0, 0),
    "tally.release.": (0, 0, 0, 0, 0, 0),
}
COUNT = (0, 0, 1, 0, 0, 0)
LABEL_RECORD = 3


def join_label_records(meta):
    """The library writes a record for each instance's labels; PCP's readers want one for the domain."""
    records = []
    while meta:
        length, kind = struct.unpack_from(">II", meta)
        body, meta = meta[4 : length - 4], meta[length:]
        head = body[:20]  # kind, time, what is labelled
        if kind == LABEL_RECORD and records[-1].startswith(head):
            last = records.pop()
            sets = struct.unpack_from(">I", last, 20)[0] + 1
            body = head + struct.pack(">I", sets) + last[24:] + body[24:]
        records.append(body)
    return b"".join(body.join([struct.pack(">I", len(body) + 8)] * 2) for body in records)


class Archive:
    """A metric's type follows from its first value: an int is a counter, a float or a str is not."""

    def __init__(self, path, host="node1"):
        self.path = str(path)
        self._log = pmi.pmiLogImport(self.path)
        self._log.pmiSetHostname(host)
        self._log.pmiSetVersion(2)
        self._log.pmiSetTimezone("UTC")
        self._indoms = {}
        self._instances = {}
        self._metrics = set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._log.pmiEnd()
        meta = Path(self.path + ".meta")
        meta.write_bytes(join_label_records(meta.read_bytes()))
        Path(self.path + ".index").unlink()  # optional, and its offsets are now wrong

    def _indom(self, metric):
        tree = metric.rpartition(".")[0] if metric.startswith("perfevent.") else metric.split(".")[1]
        tree = {"job": "cgroup", "energy": "memory"}.get(tree, tree)
        return self._indoms.setdefault(tree, self._log.pmiInDom(127, 5000 + len(self._indoms)))

    def _declare(self, metric, value, indom):
        kind, semantics = {
            int: (cpmapi.PM_TYPE_U64, cpmapi.PM_SEM_COUNTER),
            float: (cpmapi.PM_TYPE_DOUBLE, cpmapi.PM_SEM_INSTANT),
            str: (cpmapi.PM_TYPE_STRING, cpmapi.PM_SEM_INSTANT),
        }[type(value)]
        units = next((units for tree, units in UNITS.items() if metric.startswith(tree)), COUNT)
        pmid = self._log.pmiID(127, 9, 2 + len(self._metrics))
        self._log.pmiAddMetric(metric, pmid, kind, indom, semantics, self._log.pmiUnits(*units))
        self._metrics.add(metric)

    def instance(self, metric, name, **labels):
        """Instances are numbered in the order in which they first appear."""
        indom = self._indom(metric)
        known = self._instances.setdefault(indom, {})
        if name not in known:
            known[name] = len(known)
            self._log.pmiAddInstance(indom, name, known[name])
        for label, value in labels.items():
            self._log.pmiPutLabel(cpmapi.PM_LABEL_INSTANCES, indom, known[name], label, str(value))

    def sample(self, second, metrics):
        """metrics maps a name to a value, or to {instance name: value}."""
        for metric, values in metrics.items():
            plural = isinstance(values, dict)
            for name, value in values.items() if plural else [(None, values)]:
                if metric not in self._metrics:
                    self._declare(metric, value, self._indom(metric) if plural else cpmapi.PM_INDOM_NULL)
                if plural:
                    self.instance(metric, name)
                self._log.pmiPutValue(metric, name, str(value))
        self._log.pmiWrite(START + int(second), round(second % 1 * 1e6))

    def interrupt(self):
        """What pmlogger writes when it loses pmcd."""
        self._log.pmiPutMark()
