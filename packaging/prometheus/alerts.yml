# Example alerts for serviced. They expect the jobs that `serviced metrics config` prints.
# Every master exports the cluster's figures, so the rules on those aggregate over masters.
groups:
  - name: serviced-cluster
    rules:
      - alert: ServicedDaemonDown
        expr: up{job=~"serviced-.+"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.daemon }} does not answer at {{ $labels.instance }}"
      - alert: ServicedNoMaster
        expr: absent(serviced_coordinator_connected == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No master is connected to the coordinator. Instances run on, but nothing is placed or replaced
      - alert: ServicedMasterCutOff
        expr: serviced_coordinator_connected == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Master {{ $labels.daemon }} is cut off from the coordinator; `serviced status` on it says why"
      - alert: ServicedPoolWithoutLeader
        expr: max by (cluster, pool) (serviced_pool_has_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Pool {{ $labels.pool }} has no leader, so nothing in it is placed or moved"
      - alert: ServicedHostsSilent
        expr: max by (cluster, pool) (serviced_hosts{state="silent"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} hosts in pool {{ $labels.pool }} are silent; see `serviced host list`"
      - alert: ServicedPoolNearlyFull
        expr: max by (cluster, pool) (serviced_pool_committed_memory_bytes / (serviced_pool_capacity_memory_bytes > 0)) > 0.9
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Instances request {{ $value | humanizePercentage }} of pool {{ $labels.pool }}'s memory"
      - alert: ServicedSlowCommits
        expr: histogram_quantile(0.9, rate(serviced_commit_seconds_bucket[10m])) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Master {{ $labels.daemon }} is slow to write its plans; check the coordinator's disks"
      - alert: ServicedAPIErrors
        expr: sum by (cluster, daemon) (rate(serviced_api_requests_total{code=~"5.."}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The API on {{ $labels.daemon }} fails requests; see its log"

  - name: serviced-services
    rules:
      - alert: ServicedServiceDown
        expr: >
          max by (cluster, service) (serviced_service_instances{condition="healthy"}) == 0
          and max by (cluster, service) (serviced_service_instances{condition=~"failing|waiting"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} has no healthy instance; see `serviced service status {{ $labels.service }}`"
      - alert: ServicedInstancesFailing
        expr: max by (cluster, service) (serviced_service_instances{condition="failing"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} instances of {{ $labels.service }} are failing"
      - alert: ServicedInstancesWaiting
        expr: max by (cluster, service) (serviced_service_instances{condition="waiting"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} instances of {{ $labels.service }} have no host; see `serviced service why {{ $labels.service }}`"
      - alert: ServicedInstanceRestartsOften
        expr: increase(serviced_instance_restarts_total[30m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }}/{{ $labels.index }} keeps restarting on {{ $labels.host }}"
      - alert: ServicedSnapshotsOverdue
        # For schedules that run at least daily: a day with no snapshot under a day old.
        expr: >
          max by (cluster, app) (serviced_app_snapshots_scheduled) == 1
          unless time() - max by (cluster, app) (serviced_app_last_snapshot_timestamp_seconds) < 86400
        for: 25h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app }} misses its scheduled snapshots; see `serviced operation list`"
      - alert: ServicedCertificateExpiring
        expr: min by (cluster, certificate) (serviced_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "Certificate {{ $labels.certificate }} has under 14 days left; replace it with `serviced cert add`"

  - name: serviced-hosts
    rules:
      - alert: ServicedRuntimeDown
        expr: serviced_host_runtime_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.runtime }} runtime on {{ $labels.host }} cannot start instances"
      - alert: ServicedHostCutOff
        expr: serviced_host_master_reachable == 0 or serviced_host_coordinator_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Host {{ $labels.host }} cannot reach the masters or the coordinator"
      - alert: ServicedHostMemoryLow
        expr: serviced_host_used_memory_bytes / serviced_host_memory_bytes > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Host {{ $labels.host }} uses {{ $value | humanizePercentage }} of its memory"
      - alert: ServicedDiskLow
        expr: serviced_host_disk_free_bytes / serviced_host_disk_size_bytes < 0.15
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.path }} on {{ $labels.host }} has {{ $value | humanizePercentage }} free"
      - alert: ServicedDiskUnusable
        expr: serviced_host_disk_usable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.path }} on {{ $labels.host }} is filling up or cannot be used; see `serviced status`"

  - name: serviced-history
    rules:
      - alert: ServicedHistoryUnwell
        expr: serviced_history_healthy == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The history on {{ $labels.daemon }} has a problem; see `serviced log status`"
      - alert: ServicedHistoryBufferFilling
        expr: serviced_history_buffered_bytes / (serviced_history_buffer_limit_bytes > 0) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The buffer for Elasticsearch on {{ $labels.daemon }} is {{ $value | humanizePercentage }} full"
      - alert: ServicedRecordsDropped
        expr: increase(serviced_history_dropped_records_total[15m]) > 0 or increase(serviced_host_log_lines_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.daemon }} has dropped records or log lines"
