# The figures of `pmtally jobs`, as Prometheus series with the labels scheduler, job_id and user.
# Name this file under rule_files in prometheus.yml. docs/cluster.md has the scrape that it needs.
# A job's steps are skipped, since the job's own counts include them.
groups:
  - name: pmtally-jobs
    rules:
      # On each node: its end, or else the time of the last scrape.
      - record: pmtally:job_node:until_seconds
        expr: >-
          max by (scheduler, job_id, user, hostname) (
            tally_job_ended{job_id!="", slurm_step=""} or timestamp(tally_job_since{job_id!="", slurm_step=""}))
      - record: pmtally:job_node:since_seconds
        expr: min by (scheduler, job_id, user, hostname) (tally_job_since{job_id!="", slurm_step=""})

      # The agent forgets a job ten minutes after its end, on one node after another. The figures stop before.
      - record: pmtally:job:nodes
        expr: >-
          count by (scheduler, job_id, user) (pmtally:job_node:until_seconds)
          and min by (scheduler, job_id, user) (pmtally:job_node:until_seconds) > time() - 480
      - record: pmtally:job:elapsed_seconds
        expr: >-
          (max by (scheduler, job_id, user) (pmtally:job_node:until_seconds)
           - min by (scheduler, job_id, user) (pmtally:job_node:since_seconds)) > 0
          and pmtally:job:nodes
      - record: pmtally:job:complete
        expr: >-
          min by (scheduler, job_id, user) (tally_job_complete{job_id!="", slurm_step=""}) and pmtally:job:nodes
      - record: pmtally:job:dutycycle
        expr: >-
          min by (scheduler, job_id, user) (tally_job_dutycycle{job_id!="", slurm_step=""}) and pmtally:job:nodes

      # These cover the job from its start. A total is absent unless every node has the count.
      - record: pmtally:job:allocated_cpu_seconds
        expr: >-
          sum by (scheduler, job_id, user) (
            sum by (scheduler, job_id, user, hostname) (tally_job_cpus{job_id!="", slurm_step=""})
            * (pmtally:job_node:until_seconds - pmtally:job_node:since_seconds)) > 0
          and count by (scheduler, job_id, user) (tally_job_cpus{job_id!="", slurm_step=""}) == pmtally:job:nodes
      - record: pmtally:job:cpu_seconds
        expr: >-
          sum by (scheduler, job_id, user) (tally_job_cpu_time{job_id!="", slurm_step=""}) / 1e9
          and count by (scheduler, job_id, user) (tally_job_cpu_time{job_id!="", slurm_step=""}) == pmtally:job:nodes
      - record: pmtally:job:instructions
        expr: >-
          sum by (scheduler, job_id, user) (tally_cgroup_cpu_instructions{job_id!="", slurm_step=""})
          and count by (scheduler, job_id, user) (tally_cgroup_cpu_instructions{job_id!="", slurm_step=""})
          == pmtally:job:nodes
      - record: pmtally:job:cycles
        expr: >-
          sum by (scheduler, job_id, user) (tally_cgroup_cpu_cycles{job_id!="", slurm_step=""})
          and count by (scheduler, job_id, user) (tally_cgroup_cpu_cycles{job_id!="", slurm_step=""})
          == pmtally:job:nodes
      - record: pmtally:job:flops
        expr: >-
          sum by (scheduler, job_id, user) (tally_cgroup_cpu_flops{job_id!="", slurm_step=""})
          and count by (scheduler, job_id, user) (tally_cgroup_cpu_flops{job_id!="", slurm_step=""})
          == pmtally:job:nodes
      - record: pmtally:job:cpu_use
        expr: pmtally:job:cpu_seconds / pmtally:job:allocated_cpu_seconds
      - record: pmtally:job:wasted_core_hours
        expr: clamp_min(pmtally:job:allocated_cpu_seconds - pmtally:job:cpu_seconds, 0) / 3600
      - record: pmtally:job:ipc
        expr: pmtally:job:instructions / (pmtally:job:cycles > 0)
      - record: pmtally:job:flop_rate
        expr: pmtally:job:flops / pmtally:job:elapsed_seconds

      # These cover the last scrape interval. A package is divided among its running jobs by their CPU time there.
      # The 1 gives a job that is idle and alone all of its package.
      - record: pmtally:job_node:weight
        expr: >-
          1 + sum by (scheduler, job_id, user, hostname) (
            irate(tally_job_cpu_time{job_id!="", slurm_step=""}[5m])
            and tally_job_cpu_time unless tally_job_ended)
      - record: pmtally:job_node:share
        expr: pmtally:job_node:weight / on (hostname) group_left sum by (hostname) (pmtally:job_node:weight)
      - record: pmtally:job_package:cpus
        expr: >-
          sum by (scheduler, job_id, user, hostname, package) (label_replace(
            {__name__=~"tally_job_cpus_in_package.+", job_id!="", slurm_step=""},
            "package", "$1", "__name__", "tally_job_cpus_in_package(.+)"))
      # A node that does not say where all its jobs run is taken as one package, without the label.
      - record: pmtally:job_package:weight
        expr: >-
          pmtally:job_package:cpus * ignoring (package) group_left ()
            (pmtally:job_node:weight / sum without (package) (pmtally:job_package:cpus))
          unless on (hostname) (pmtally:job_node:weight unless ignoring (package) pmtally:job_package:cpus)
          or ignoring (package) pmtally:job_node:weight
      - record: pmtally:job_package:share
        expr: >-
          pmtally:job_package:weight / on (hostname, package) group_left
          sum by (hostname, package) (pmtally:job_package:weight)
      - record: pmtally:package:watts
        expr: sum by (hostname, package) (irate(tally_energy_package[5m]) and tally_energy_package) / 1e6
      - record: pmtally:package:bandwidth
        expr: >-
          sum by (hostname, package) (
            irate(tally_memory_read_bytes[5m]) + irate(tally_memory_write_bytes[5m]) and tally_memory_read_bytes)
      # A job has no figure if one of its packages has none.
      - record: pmtally:job_node:package_watts
        expr: >-
          sum without (package) (
            pmtally:job_package:share * on (hostname, package) group_left ()
            (pmtally:package:watts or sum by (hostname) (pmtally:package:watts)))
          unless ignoring (package)
            (pmtally:job_package:share{package!=""} unless on (hostname, package) pmtally:package:watts)
      - record: pmtally:job_node:bandwidth
        expr: >-
          sum without (package) (
            pmtally:job_package:share * on (hostname, package) group_left ()
            (pmtally:package:bandwidth or sum by (hostname) (pmtally:package:bandwidth)))
          unless ignoring (package)
            (pmtally:job_package:share{package!=""} unless on (hostname, package) pmtally:package:bandwidth)
      - record: pmtally:job:package_watts
        expr: >-
          sum by (scheduler, job_id, user) (pmtally:job_node:package_watts)
          and count by (scheduler, job_id, user) (pmtally:job_node:package_watts) == pmtally:job:nodes
      - record: pmtally:job:bandwidth
        expr: >-
          sum by (scheduler, job_id, user) (pmtally:job_node:bandwidth)
          and count by (scheduler, job_id, user) (pmtally:job_node:bandwidth) == pmtally:job:nodes
      # Below 1, the job shared a package, and those two are estimates.
      - record: pmtally:job:package_share
        expr: min by (scheduler, job_id, user) (pmtally:job_package:share)
      - record: pmtally:job:node_share
        expr: min by (scheduler, job_id, user) (pmtally:job_node:share)
