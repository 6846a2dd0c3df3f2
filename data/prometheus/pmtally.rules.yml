# Prometheus alerts on what pmproxy's /metrics serves. Name this file under rule_files in prometheus.yml.
# A scrape that lists its metrics must include tally.config and pmcd.agent.status.
groups:
  - name: pmtally
    rules:
      - alert: PmtallyCountsNothing
        expr: tally_config_counted == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.hostname }} counts no performance events'
          description: Run 'pmtally doctor' on the node.

      - alert: PmtallyCountsLessThanConfigured
        expr: tally_config_uncounted > 0 and tally_config_counted > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.hostname }} does not count {{ $value }} of the events in its config'
          description: Run 'pmtally status' on the node for the reasons.

      - alert: PmtallyAgentDown
        expr: pmcd_agent_status{instname="tally"} != 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: 'pmcd on {{ $labels.hostname }} has lost the pmtally agent'
          description: Run 'pmtally doctor' on the node.
