groups:
  - name: plimsoll
    rules:
      - alert: PlimsollDown
        expr: up{job="plimsoll"} == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: PlimsollJobFailed
        expr: plimsoll_job_state{state="failed"} == 1
        annotations:
          summary: "{{ $labels.job_name }} has failed."
      - alert: PlimsollJobInTrouble
        expr: plimsoll_job_trouble{cause!="failed"} == 1
        for: 5m
        annotations:
          summary: "{{ $labels.job_name }}: {{ $labels.cause }}. Run `plimsoll why {{ $labels.job_name }}`."
      - alert: PlimsollWatermarkLags
        expr: |
          time() - plimsoll_step_watermark_timestamp_seconds > 900
            and ignoring (step, state) plimsoll_job_state{state="running"}
        for: 5m
        annotations:
          summary: "Step {{ $labels.step }} of {{ $labels.job_name }} is over 15 minutes behind the clock."
      - alert: PlimsollManyLateRecords
        expr: rate(plimsoll_step_late_records_total[10m]) / rate(plimsoll_step_taken_records_total[10m]) > 0.01
        for: 10m
        annotations:
          summary: "Step {{ $labels.step }} of {{ $labels.job_name }} drops over 1% of its records as late."
      - alert: PlimsollNoCheckpoint
        # An idle job takes none, and needs none.
        expr: |
          time() - plimsoll_job_checkpoint_timestamp_seconds > 900
            and rate(plimsoll_job_read_records_total[10m]) > 0
        for: 5m
        annotations:
          summary: "{{ $labels.job_name }} reads records, and has taken no checkpoint for 15 minutes."
      - alert: PlimsollTenantNearCeiling
        expr: plimsoll_tenant_used_bytes / plimsoll_tenant_ceiling_bytes > 0.9
        for: 5m
        annotations:
          summary: "{{ $labels.tenant }} uses over 90% of its {{ $labels.resource }}."
