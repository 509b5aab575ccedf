//! The demo's devices, and what happens to them.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use trapline_sim::net::Lab;
use trapline_sim::{Device, Incident, Model};

const NAMES: [&str; 3] = ["core", "edge-1", "edge-2"];
/// Nothing happens to these. They show what profiles make of other kinds of device.
const RECORDED: [(&str, &[u8]); 3] = [
    ("router", include_bytes!("recordings/router.snmprec")),
    ("server", include_bytes!("recordings/server.snmprec")),
    ("ups", include_bytes!("recordings/ups.snmprec")),
];
const CORE: usize = 0;
const EDGE_1: usize = 1;
const EDGE_2: usize = 2;

/// After this the story starts again.
const LENGTH: Duration = Duration::from_secs(12);

struct Scene {
    at: Duration,
    device: usize,
    incident: Incident,
    caption: Option<&'static str>,
}

fn scenes() -> Vec<Scene> {
    let scene = |millis, device, incident, caption| Scene {
        at: Duration::from_millis(millis),
        device,
        incident,
        caption,
    };
    let mut scenes = vec![scene(
        1_000,
        EDGE_1,
        Incident::LinkDown(2),
        Some("port 2 flaps 40 times, and stays down"),
    )];
    for flap in 0..40 {
        scenes.push(scene(1_200 + flap * 20, EDGE_1, Incident::LinkUp(2), None));
        scenes.push(scene(1_210 + flap * 20, EDGE_1, Incident::LinkDown(2), None));
    }
    scenes.extend([
        scene(3_500, CORE, Incident::Reboot, Some("reboots into new firmware")),
        scene(4_500, EDGE_1, Incident::LinkUp(2), Some("port 2 is repaired")),
        scene(5_500, EDGE_2, Incident::Silence, Some("goes silent")),
        scene(8_000, EDGE_2, Incident::Return, Some("answers again")),
        scene(9_000, CORE, Incident::Heat(30), Some("overheats")),
        scene(11_000, CORE, Incident::Heat(0), Some("cools down")),
    ]);
    scenes
}

pub struct Story(Lab);

impl Story {
    pub fn new(traps_to: SocketAddr) -> io::Result<Self> {
        let model = Model::with_ports(2);
        let devices = NAMES.map(|name| Device::new(name, "public".into(), model.clone(), 0));
        let mut devices = Vec::from(devices);
        for (name, file) in RECORDED {
            let model = Model::recorded(file, &Default::default).map_err(io::Error::other)?;
            devices.push(Device::new(name, "public".into(), model, 0));
        }
        Lab::bind(devices, traps_to).map(Self)
    }

    /// The configuration that watches these devices.
    pub fn document(&self) -> io::Result<String> {
        let agent = |(name, address)| {
            format!("\n[agents.{name}]\naddress = \"{address}\"\ncredential = \"demo\"\n")
        };
        let agents: String = NAMES
            .into_iter()
            .chain(RECORDED.map(|(name, _)| name))
            .zip(self.0.addresses()?)
            .map(agent)
            .collect();
        Ok(format!("{}{agents}", include_str!("monitors.toml")))
    }

    /// Plays until `stop` is set, and tells `narrate` what happens to which device.
    pub fn play(&mut self, stop: &AtomicBool, narrate: impl Fn(&str, &str)) -> io::Result<()> {
        let (scenes, mut start) = (scenes(), Instant::now());
        loop {
            for scene in &scenes {
                self.0.serve_until(start + scene.at, stop)?;
                if stop.load(Ordering::Relaxed) {
                    return Ok(());
                }
                scene.caption.inspect(|caption| narrate(NAMES[scene.device], caption));
                self.0.undergo(scene.device, scene.incident);
            }
            // A process that was suspended does not hurry through all that it missed.
            start = (start + LENGTH).max(Instant::now());
        }
    }
}
