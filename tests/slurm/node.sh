#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Makes the guest a one-node Slurm cluster, prints "ready", and stays until its input ends.

set -eu
ip address add 127.0.0.2/8 dev lo # Slurm resolves no name on a host that has only 127.0.0.1
echo +cpu +cpuset +memory >/sys/fs/cgroup/cgroup.subtree_control
mkdir -p /etc/slurm /run/slurm/state /run/slurm/spool /sys/fs/cgroup/system.slice

cat >/etc/slurm/slurm.conf <<END
ClusterName=test
SlurmctldHost=guest(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MailProg=/usr/sbin/true
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/spool
SlurmdLogFile=/run/slurm/slurmd.log
ProctrackType=proctrack/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
Prolog=/etc/slurm/prolog
Epilog=/etc/slurm/epilog
PrologFlags=Alloc
KillWait=2
SchedulerParameters=batch_sched_delay=0
NodeName=guest NodeAddr=127.0.0.1 CPUs=2 Features=hwperf
PartitionName=all Nodes=guest Default=YES
END
printf '%s\n' CgroupPlugin=cgroup/v2 IgnoreSystemd=yes >/etc/slurm/cgroup.conf

# Slurm clears the environment, and with it the way to the test's private agent.
touch /etc/slurm/agent.env
for script in prolog epilog; do
	printf '%s\n' '#!/bin/sh' '. /etc/slurm/agent.env' "exec /opt/slurm/$script" >/etc/slurm/$script
	chmod +x /etc/slurm/$script
done

slurmctld -D >&2 &
slurmd -D >&2 &
echo $! >/run/slurm/node.pid
tries=0
until [ "$(sinfo -h -o %t)" = idle ]; do
	[ $((tries += 1)) -lt 20 ]
	sleep 1
done

echo ready
read -r _
