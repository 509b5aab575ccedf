# Prometheus rules for devices that Trapline polls with its ready sets.
groups:
  - name: devices
    rules:
      - alert: DeviceDown
        expr: snmp_up == 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: DeviceRestarted
        # sysUpTime counts hundredths of a second, and wraps after 497 days.
        expr: sysUpTime < 60000 unless max_over_time(sysUpTime[15m]) > 4294800000
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.instance }} has restarted"

      - alert: PortDown
        # Not one that is shut down, or has not been up in the last day.
        expr: |
          (ifOperStatus == 2 or ifOperStatus == 7)
          and on (instance, ifIndex) ifAdminStatus == 1
          and on (instance, ifIndex) min_over_time(ifOperStatus[1d]) == 1
        for: 2m
        labels: { severity: major }
        annotations:
          summary: "{{ or $labels.ifName $labels.ifDescr }} of {{ $labels.instance }} is down"

      - alert: PortSaturated
        # Octets a second, against megabits a second.
        expr: |
          (rate(ifHCInOctets[5m]) > rate(ifHCOutOctets[5m]) or rate(ifHCOutOctets[5m])) * 8
          / on (instance, ifIndex) group_left () (max by (instance, ifIndex) (ifHighSpeed) * 1e6 > 0)
          > 0.9
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ or $labels.ifName $labels.ifDescr }} of {{ $labels.instance }} is {{ $value | humanizePercentage }} full"

      - alert: PortErrors
        expr: rate(ifInErrors[5m]) + rate(ifOutErrors[5m]) > 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ or $labels.ifName $labels.ifDescr }} of {{ $labels.instance }} has {{ $value | humanize }} errors a second"

      - alert: CpuBusy
        # A server's cores count together. A router's processors each have their own work.
        expr: |
          avg by (instance) (device_cpu_usage_percent{component=~"CPU [0-9]+"}) > 90
          or max by (instance) (device_cpu_usage_percent{component!~"CPU [0-9]+"}) > 90
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "the CPU of {{ $labels.instance }} is {{ $value | humanize }}% busy"

      - alert: PartFailed
        expr: device_fan_ok == 0 or device_power_supply_ok == 0
        for: 2m
        labels: { severity: major }
        annotations:
          summary: '{{ or $labels.component "a fan or power supply" }} of {{ $labels.instance }} has failed'

      - alert: OnBattery
        expr: device_on_battery == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} runs on its battery"
