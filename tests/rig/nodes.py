# SPDX-License-Identifier: GPL-2.0-or-later
"""Machine files for CPUs that we lack, and `pmtally check` run against them."""

import json

DEVICES = "bus/event_source/devices"
EVENT_AND_UMASK = {"event": "config:0-7", "umask": "config:8-15"}
ARM_EVENTS = {
    "l1i_cache_refill": 0x01,
    "l1d_cache_refill": 0x03,
    "l1d_cache": 0x04,
    "inst_retired": 0x08,
    "br_mis_pred": 0x10,
    "cpu_cycles": 0x11,
    "l1i_cache": 0x14,
    "l2d_cache": 0x16,
    "l2d_cache_refill": 0x17,
    "inst_spec": 0x1B,
    "br_retired": 0x21,
    "br_mis_pred_retired": 0x22,
    "stall_frontend": 0x23,
    "stall_backend": 0x24,
    "dtlb_walk": 0x34,
    "itlb_walk": 0x35,
    "ll_cache_rd": 0x36,
    "ll_cache_miss_rd": 0x37,
    "stall_slot_backend": 0x3D,
    "stall_slot_frontend": 0x3E,
}


def pmu(name, number, formats=None, events=None, **files):
    files = {"type": number, **files}
    files |= {f"format/{key}": value for key, value in (formats or {}).items()}
    files |= {f"events/{key}": value for key, value in (events or {}).items()}
    return "".join(f"{DEVICES}/{name}/{path}:{value}\n" for path, value in files.items())


def topology(smt=True):
    """CPUs 0-3 are package and node 0, and 4-7 are package and node 1."""
    lines = ["cpu/online:0-7", "node/node0/cpulist:0-3", "node/node1/cpulist:4-7"]
    for cpu in range(8):
        siblings = f"{cpu & ~1}-{cpu | 1}" if smt else cpu
        lines += [
            f"cpu/cpu{cpu}/topology/physical_package_id:{cpu // 4}",
            f"cpu/cpu{cpu}/topology/core_id:{cpu % 4 // (2 if smt else 1)}",
            f"cpu/cpu{cpu}/topology/thread_siblings_list:{siblings}",
        ]
    return "".join(f"devices/system/{line}\n" for line in lines)


def energy(*domains):
    codes = {"cores": 1, "pkg": 2, "ram": 3, "psys": 5}
    events = {}
    for domain in domains:
        events[f"energy-{domain}"] = f"event={codes[domain]:#x}"
        events[f"energy-{domain}.scale"] = "2.3283064365386962890625e-10"
        events[f"energy-{domain}.unit"] = "Joules"
    return pmu("power", 10, {"event": "config:0-7"}, events, cpumask="0,4")


def intel(model, smt=True, topdown=False):
    shares = {"slots": 0x04, "topdown-retiring": 0x80, "topdown-bad-spec": 0x81}
    shares |= {"topdown-fe-bound": 0x82, "topdown-be-bound": 0x83}
    core = {name: f"event=0x00,umask={mask:#x}" for name, mask in shares.items() if topdown}
    core["cpu-cycles"] = "event=0x3c"
    memory = {"cas_count_read": "event=0x04,umask=0x03", "cas_count_write": "event=0x04,umask=0x0c"}
    for name in list(memory):
        memory |= {f"{name}.scale": "6.103515625e-5", f"{name}.unit": "MiB"}
    boxes = (pmu(f"uncore_imc_{n}", 20 + n, EVENT_AND_UMASK, memory, cpumask="0,4") for n in range(6))
    return (
        f"pmtally/cpu_id:GenuineIntel-6-{model}\n{topology(smt)}{pmu('cpu', 4, EVENT_AND_UMASK, core)}"
        f"{energy('cores', 'pkg', 'ram', 'psys')}{''.join(boxes)}"
    )


def amd(family, model):
    memory = {"event": "config:0-7", "rdwrmask": "config:8-9"}
    text = f"pmtally/cpu_id:AuthenticAMD-{family}-{model}\n{topology()}{pmu('cpu', 4, EVENT_AND_UMASK)}"
    text += pmu("msr", 11, {"event": "config:0-63"}, {"mperf": "event=0x02"})
    if family == 21:
        text += pmu("amd_nb", 12, EVENT_AND_UMASK, cpumask="0,4")
    if family >= 23:
        text += energy("pkg") + pmu("amd_l3", 13, EVENT_AND_UMASK, cpumask="0,4")
        text += pmu("amd_umc_0", 14, memory, cpumask=0) + pmu("amd_umc_1", 15, memory, cpumask=4)
    return text


def arm(part, events=ARM_EVENTS):
    aliases = {name: f"event={ARM_EVENTS[name]:#06x}" for name in events}
    core = pmu("armv8_pmuv3_0", 8, {"event": "config:0-15"}, aliases, cpus="0-7")
    return f"pmtally/cpu_id:0x00000000410f{part}0\n{topology(False)}{core}"


def power(pvr):
    return f"pmtally/cpu_id:0x{pvr}\n{topology()}{pmu('cpu', 4, {'event': 'config:0-51'})}"


SANDY_BRIDGE = intel("2D-7")
SKYLAKE = intel("55-4")
VIRTUAL = f"pmtally/cpu_id:GenuineIntel-6-55-4\n{topology()}{pmu('software', 1)}"


class Plan:
    """What `pmtally check --json` said. plan["NAME"] is the one entry for that event."""

    def __init__(self, done):
        self.status, self.stderr = done.returncode, done.stderr
        self.json = json.loads(done.stdout)
        self.events, self.derived = self.json["events"], self.json["derived"]

    def rows(self, name):
        return [row for row in self.events if row["event"] == name]

    def __getitem__(self, name):
        (row,) = self.rows(name)
        return row

    def messages(self, severity):
        return [message for message in self.json["messages"] if message["severity"] == severity]

    def weights(self, name):
        return {int(part["config"], 16): part["weight"] for row in self.rows(name) for part in row["parts"]}


class Planner:
    def __init__(self, pmtally, folder):
        self._pmtally, self._folder = pmtally, folder

    def __call__(self, machine, config=None, *events, **how):
        """Each of machine and config is a path, the text or bytes of a file, or None."""
        options = []
        for name, file in (("machine", machine), ("config", config)):
            if isinstance(file, (str, bytes)):
                (self._folder / name).write_bytes(file.encode() if isinstance(file, str) else file)
                options += [f"--{name}", self._folder / name]
            elif file:
                options += [f"--{name}", file]
        return Plan(self._pmtally("check", "--json", *options, *events, check=False, **how))
