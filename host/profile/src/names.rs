//! The names under which every vendor's readings come out.

pub struct DeviceName {
    pub name: &'static str,
    pub help: &'static str,
}

pub(crate) const INFO: &str = "device_info";

const fn named(name: &'static str, help: &'static str) -> DeviceName {
    DeviceName { name, help }
}

pub const DEVICE_NAMES: &[DeviceName] = &[
    named(INFO, "Always 1. Its labels say what the device is."),
    named("device_uptime_seconds", "The time since the device started."),
    named("device_cpu_usage_percent", "How busy a processor is."),
    named("device_memory_used_bytes", "Memory in use, without caches."),
    named("device_memory_total_bytes", "The size of the memory."),
    named("device_memory_usage_percent", "The share of the memory that is in use."),
    named("device_storage_used_bytes", "Storage in use."),
    named("device_storage_total_bytes", "The size of a disk, volume or file system."),
    named("device_temperature_celsius", "The temperature at a sensor."),
    named("device_humidity_percent", "The relative humidity at a sensor."),
    named("device_fan_speed_rpm", "The speed of a fan."),
    named("device_fan_ok", "1 if a fan works, and 0 if not."),
    named("device_power_supply_ok", "1 if a power supply works, and 0 if not."),
    named("device_voltage_volts", "A voltage."),
    named("device_current_amperes", "An electric current."),
    named("device_power_watts", "An electric power."),
    named("device_optical_rx_dbm", "The light that a transceiver receives."),
    named("device_optical_tx_dbm", "The light that a transceiver sends."),
    named("device_battery_charge_percent", "How full a battery is."),
    named("device_battery_runtime_seconds", "How long a battery would last."),
    named("device_on_battery", "1 while the load runs on the battery, and else 0."),
    named("device_load_percent", "The load, as a share of the rated one."),
    named("device_sessions", "The sessions or connections that are open."),
    named("device_wireless_clients", "The wireless clients that are associated."),
    named("device_bgp_peer_up", "1 if a BGP session is established, and 0 if not."),
    named("device_supply_level_percent", "How much is left of a toner, ink or other supply."),
    named("device_neighbor_info", "Always 1. Its labels name a port and what is at its far end."),
];

/// In UCUM.
const UNITS: &[(&str, &str)] = &[
    ("_seconds", "s"),
    ("_percent", "%"),
    ("_bytes", "By"),
    ("_celsius", "Cel"),
    ("_rpm", "{rev}/min"),
    ("_volts", "V"),
    ("_amperes", "A"),
    ("_watts", "W"),
    ("_hertz", "Hz"),
    ("_dbm", "dB[mW]"),
];

pub(crate) fn unit_of(name: &str) -> Option<&'static str> {
    let name = name.strip_prefix("device")?;
    UNITS.iter().find(|(ending, _)| name.ends_with(ending)).map(|&(_, unit)| unit)
}

pub(crate) fn help_of(name: &str) -> Option<&'static str> {
    DEVICE_NAMES.iter().find(|known| known.name == name).map(|known| known.help)
}
