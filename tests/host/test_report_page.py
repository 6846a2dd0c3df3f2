# SPDX-License-Identifier: GPL-2.0-or-later
"""pmtally report --html in Chromium. With PMTALLY_SCREENSHOTS set to a folder, it saves each view there."""

import json
import math
import os
import re
from pathlib import Path

import pytest
from rig.browser import Browser
from rig.job_archives import WORK, G, Job, clone_node, write_node

SLOTS = {"slots": 100, "slots_retiring": 30, "slots_bad_speculation": 5, "slots_frontend": 10, "slots_backend": 55}
BUSY = WORK | {f"cpu.{name}": share * G // 10 for name, share in SLOTS.items()} | {"cpu.cache_misses": G // 50}
HOSTILE = "</title><script>alert(1)</script><img src=x onerror=alert(2)>&amp;\"'"
TIMES = [second for second in range(0, 3000, 60) if not 1500 < second < 1800]


class Phased(Job):
    """It writes a checkpoint every ten minutes."""

    def cpu_seconds(self, time=float("inf")):
        seconds = min(time, self.end) - self.start
        return (0.75 * seconds + 23 * math.sin(seconds / 95)) * len(self.cpus) * self.busy


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("profile")) as running:
        yield running


@pytest.fixture(scope="module")
def clusters(tmp_path_factory):
    folders = {n_nodes: tmp_path_factory.mktemp("nodes") for n_nodes in (1, 500)}
    for folder in folders.values():
        write_node(folder, "node000", [Phased("4711", 60, 2880, work=BUSY)], TIMES)
    write_node(folders[500], "node317", [Phased("4711", 60, 2880, work=BUSY, busy=0.3)], TIMES)
    for number in set(range(1, 500)) - {317}:
        clone_node(folders[500], "node000", f"node{number:03}")
    return folders


@pytest.fixture
def page(pmtally, tmp_path):
    def write(folder, job, **how):
        pmtally("report", "-a", folder, "--html", tmp_path / "page.html", job, **how)
        return tmp_path / "page.html"

    return write


def brightness(colour):
    red, green, blue = (((int(part) / 255 + 0.055) / 1.055) ** 2.4 for part in re.findall(r"\d+", colour)[:3])
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05


@pytest.mark.parametrize("n_nodes", [1, 500])
def test_the_page_in_light_and_dark_wide_and_narrow(browser, clusters, page, n_nodes):
    path = page(clusters[n_nodes], "4711")
    assert path.stat().st_size < 1_000_000
    for scheme, width in [("light", 1200), ("dark", 1200), ("light", 360), ("dark", 360)]:
        browser.open(path, width, scheme)
        if folder := os.environ.get("PMTALLY_SCREENSHOTS"):
            browser.screenshot(Path(folder, f"{n_nodes}-{scheme}-{width}.png"))
        assert [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")] == [path.as_uri()]
        assert not browser.seen("Log.entryAdded")  # such as a path that does not parse
        assert browser.evaluate("document.documentElement.scrollWidth") == width
        assert not any(browser.each("figure, .tiles div, .x", "e.scrollWidth > e.clientWidth + 1"))
        assert min(browser.each("svg", "e.getBoundingClientRect().width")) > 200
        (paper,) = map(brightness, browser.each("body", "getComputedStyle(e).backgroundColor"))
        assert (paper > 0.5) == (scheme == "light")
        for ink in map(brightness, set(browser.each("h1, h3, p, span, td", "getComputedStyle(e).color"))):
            assert max(ink / paper, paper / ink) >= 4.5

    assert browser.each("h1") == ["Job 4711 of alice"]
    assert browser.each(".finding h3") == ["A node was far behind"] * (n_nodes > 1) + ["Bound by memory"]
    assert len(browser.each("svg.time")) == 7
    assert len(browser.each(".heat rect")) == len(browser.each(".roofline .dot")) == n_nodes
    assert browser.each(".bar div", "e.style.width") == ["30%", "5%", "10%", "55%"]
    assert browser.each("tr.low td:first-child") == ["node317"] * (n_nodes > 1)
    assert "gap in the archive" in browser.each("li")[0]
    # The gap is a hole in each line, and blank in the heat map.
    assert set(browser.each("svg.time .line", "e.getAttribute('d').split('M').length - 1")) == {2}
    covers = "[0.1, 0.56].map(x => e.isPointInFill(new DOMPoint(x * e.ownerSVGElement.viewBox.baseVal.width, 0.5)))"
    assert browser.each(".heat .cold", covers) == [[True, False]]


def test_names_stay_text_and_what_was_not_counted_is_not_drawn(browser, page, tmp_path):
    job = Job(
        HOSTILE, 60, 660, HOSTILE, work={"page_faults": 1}, cgroup="/x", facts={"complete": 0.0, "reason": HOSTILE}
    )
    write_node(tmp_path / "nodes", "<b>n&1", [job])
    browser.open(page(tmp_path / "nodes", HOSTILE), 360)
    assert browser.each("head title, h1") == [f"Job {HOSTILE} of {HOSTILE}"] * 2
    assert browser.each("#nodes td:first-child, .heat title") == ["<b>n&1"] * 2
    assert HOSTILE in browser.each("li")[0]
    assert browser.each("script, img, .roofline, .bar") == []
    assert browser.evaluate("document.documentElement.scrollWidth") == 360


def test_a_sites_peaks_are_the_roof(browser, build, clusters, page, tmp_path):
    (tmp_path / "thresholds.conf").write_text("pmtally-thresholds 1\npeak.flop_rate 3e12\npeak.bandwidth 4e11\n")
    browser.open(page(clusters[1], "4711", env={"PMTALLY_DATA_PATH": f"{tmp_path}:{build.dir}/pmtally-data"}))
    assert "The roof is a node's peak: 3.00 TFLOP/s and 400 GB/s." in browser.each("p.key")
    (roof,), (dot,) = (browser.each(name, "e.getBBox().y") for name in (".roof", ".dot"))
    assert 0 < roof < dot < 100


def test_the_files_of_several_ranks(browser, pmtally, tmp_path):
    files = [tmp_path / f"rank{rank}.json" for rank in range(3)]
    for file, n in zip(files, (1000, 2000, 30_000), strict=True):
        pmtally("stat", "--json", "-o", file, "-e", "page-faults", "--", "workload", "faults", n)
    faults = json.loads(pmtally("report", "--json", *files).stdout)["events"]["page-faults"]
    assert [faults[key] for key in ("min", "mean", "max")] == pytest.approx([1000, 11_000, 30_000], abs=500)
    assert "page-faults" in pmtally("report", files[0]).stdout
    pmtally("report", "--html", tmp_path / "page.html", *files)
    browser.open(tmp_path / "page.html", 360)
    row = next(row for row in browser.each("tr", "[...e.cells].map(c => c.textContent)") if row[0] == "page-faults")
    assert [float(cell.removesuffix("k")) for cell in row[1:4]] == pytest.approx([1, 11, 30], abs=0.5)
    assert browser.evaluate("document.documentElement.scrollWidth") == 360
    assert pmtally("report", tmp_path / "none.json", check=False).returncode == 1
