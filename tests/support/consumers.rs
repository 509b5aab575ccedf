//! Debian's Prometheus, InfluxDB and NATS, each on loopback and in a folder of its own.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use super::{PATIENCE, Process, Value, eventually, finish, json};

pub struct Server {
    /// With its port.
    pub address: String,
    process: Process,
    kind: Kind,
    folder: TempDir,
}

#[derive(Clone, Copy)]
enum Kind {
    Prometheus,
    /// A Prometheus, with its configuration and how far it looks back.
    Configured(&'static str, Duration),
    Influx,
    Nats,
}

fn client() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).build().new_agent()
}

impl Server {
    pub fn prometheus() -> Self {
        Self::start(Kind::Prometheus)
    }

    /// With the database `snmp`.
    pub fn influx() -> Self {
        let server = Self::start(Kind::Influx);
        server.ask("/query", ("q", "CREATE DATABASE snmp"));
        server
    }

    /// With JetStream, and no stream.
    pub fn nats() -> Self {
        Self::start(Kind::Nats)
    }

    fn start(kind: Kind) -> Self {
        let folder = TempDir::new().unwrap();
        // Below the ports that the system hands out, so that none takes it during an outage.
        let addresses =
            std::iter::repeat_with(|| format!("127.0.0.1:{}", fastrand::u16(12_000..32_000)));
        let (process, address) = addresses
            .filter(|address| TcpListener::bind(address).is_ok())
            .take(3)
            .find_map(|address| Some((kind.launch(folder.path(), &address, "")?, address)))
            .expect("the server does not start");
        Self { address, process, kind, folder }
    }

    pub fn stop(&mut self) {
        if !self.process.has_ended() {
            self.process.signal("TERM");
            self.process.wait();
        }
    }

    /// On the same port and data. `settings` go into its configuration. Prometheus's are for its
    /// web server, unless they are about `storage`.
    pub fn restart(&mut self, settings: &str) {
        self.stop();
        let process = self.kind.launch(self.folder.path(), &self.address, settings);
        self.process = process.expect("the server does not start again");
    }

    /// With this configuration file, and queries that look back so far.
    pub fn prometheus_with(config: &str, look_back: Duration) -> Self {
        Self::start(Kind::Configured(config.to_owned().leak(), look_back))
    }

    /// The output `out`, which sends here. More keys may follow.
    pub fn output(&self) -> String {
        let address = &self.address;
        let keys = match self.kind {
            Kind::Prometheus | Kind::Configured(..) => format!(
                "type = 'http'\nformat = 'prometheus'\nurl = 'http://{address}/api/v1/write'"
            ),
            Kind::Influx => {
                format!("type = 'http'\nformat = 'influx'\nurl = 'http://{address}/write?db=snmp'")
            }
            Kind::Nats => {
                format!("type = 'nats'\nsubject = 'snmp.records'\nurl = 'nats://{address}'")
            }
        };
        format!("[outputs.out]\nalerts = false\n{keys}\n")
    }

    fn ask(&self, path: &str, form: (&str, &str)) -> Value {
        let mut reply =
            client().post(format!("http://{}{path}", self.address)).send_form([form]).unwrap();
        reply.body_mut().read_json().unwrap()
    }

    /// Each series of the last hour, with its `metric` and its `values`.
    pub fn series(&self, selector: &str) -> Vec<Value> {
        self.query(&format!("{selector}[1h]"))
    }

    /// What Prometheus counts of its own work, and has logged.
    pub fn own_account(&self) -> String {
        let mut reply = client().get(format!("http://{}/metrics", self.address)).call().unwrap();
        reply.body_mut().read_to_string().unwrap() + &self.process.stderr()
    }

    pub fn query(&self, query: &str) -> Vec<Value> {
        let reply = self.ask("/api/v1/query", ("query", query));
        reply["data"]["result"].as_array().unwrap().clone()
    }

    /// Each point as an object, oldest first.
    pub fn points(&self, measurement: &str) -> Vec<Value> {
        let reply = self.ask("/query?db=snmp", ("q", &format!("SELECT * FROM {measurement}")));
        assert_eq!(reply["results"][0]["error"], Value::Null);
        let table = &reply["results"][0]["series"][0];
        let list = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let keys = list(&table["columns"]);
        let keys = keys.iter().map(|key| key.as_str().unwrap());
        list(&table["values"]).iter().map(|row| keys.clone().zip(list(row)).collect()).collect()
    }

    pub fn write_points(&self, lines: &str) {
        client().post(format!("http://{}/write?db=snmp", self.address)).send(lines).unwrap();
    }

    /// By InfluxDB's own count.
    pub fn write_requests(&self) -> u64 {
        let stats = self.ask("/query", ("q", "SHOW STATS FOR 'httpd'"));
        let table = &stats["results"][0]["series"][0];
        let at = table["columns"].as_array().unwrap().iter().position(|name| name == "writeReq");
        table["values"][0][at.unwrap()].as_u64().unwrap()
    }

    /// Makes the stream for `snmp.records`. A largest message of -1 is no limit.
    pub fn add_stream(&self, largest_message: i32) {
        let stream = json!({"name": "SNMP", "subjects": ["snmp.records"], "max_msg_size": largest_message, "duplicate_window": 3_600_000_000_000_u64});
        NatsClient::to(&self.address).call("STREAM.CREATE.SNMP", &stream);
    }

    /// All that the stream holds, oldest first.
    pub fn messages(&self) -> Vec<Value> {
        let mut client = NatsClient::to(&self.address);
        let reader = client.call("CONSUMER.CREATE.SNMP", &json!({"stream_name": "SNMP", "config": {"ack_policy": "explicit", "max_ack_pending": -1}}));
        let count = reader["num_pending"].as_u64().unwrap();
        let next = format!("CONSUMER.MSG.NEXT.SNMP.{}", reader["name"].as_str().unwrap());
        client.send(&next, &json!({"batch": count}));
        (0..count).map(|_| client.receive()).collect()
    }
}

impl Kind {
    fn launch(self, folder: &Path, address: &str, mut settings: &str) -> Option<Process> {
        let (program, arguments, config, ready) = match self {
            Self::Prometheus | Self::Configured(..) => {
                let own = if settings.starts_with("storage") {
                    std::mem::take(&mut settings)
                } else {
                    ""
                };
                let (own, look_back) = match self {
                    Self::Configured(config, look_back) => (config, look_back.as_millis()),
                    _ => (own, 300_000),
                };
                fs::write(folder.join("prometheus.yml"), own).unwrap();
                let arguments = format!(
                    "--config.file=prometheus.yml --web.config.file=config --storage.tsdb.path=data \
                    --query.lookback-delta={look_back}ms --web.enable-remote-write-receiver --web.listen-address={address}"
                );
                ("prometheus", arguments, String::new(), "Server is ready")
            }
            Self::Influx => {
                // Debian's build has the first key, and InfluxData's the second.
                let config = format!(
                    "reporting-enabled = false\nreporting-disabled = true\nbind-address = '127.0.0.1:0'
                    [meta]\ndir = 'meta'\n[data]\ndir = 'data'\nwal-dir = 'wal'
                    [monitor]\nstore-enabled = false\n[http]\nbind-address = '{address}'\nlog-enabled = false"
                );
                ("influxd", "run -config config".into(), config, "Listening for signals")
            }
            Self::Nats => {
                let config = format!("listen: '{address}'\njetstream {{ store_dir: data }}");
                ("nats-server", "-c config".into(), config, "Server is ready")
            }
        };
        fs::write(folder.join("config"), format!("{config}\n{settings}\n")).unwrap();
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin");
        let mut process = Process::start(command.args(arguments.split(' ')).current_dir(folder));
        eventually(|| (process.stderr().contains(ready) || process.has_ended()).then_some(()))?;
        if process.has_ended() {
            eprintln!("{}", process.stderr());
            return None;
        }
        Some(process)
    }
}

/// Enough of the protocol to call JetStream, with none of the code that the host uses.
struct NatsClient(BufReader<TcpStream>);

impl NatsClient {
    fn to(address: &str) -> Self {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(b"CONNECT {\"verbose\":false}\r\nSUB replies 1\r\n").unwrap();
        Self(BufReader::new(stream))
    }

    fn send(&mut self, call: &str, body: &Value) {
        let message =
            format!("PUB $JS.API.{call} replies {}\r\n{body}\r\n", body.to_string().len());
        self.0.get_mut().write_all(message.as_bytes()).unwrap();
    }

    fn receive(&mut self) -> Value {
        let head = (&mut self.0).lines().map(Result::unwrap).find(|line| line.starts_with("MSG "));
        let mut body = vec![0; head.unwrap().rsplit(' ').next().unwrap().parse().unwrap()];
        self.0.read_exact(&mut body).unwrap();
        serde_json::from_slice(&body).unwrap()
    }

    fn call(&mut self, call: &str, body: &Value) -> Value {
        self.send(call, body);
        let reply = self.receive();
        assert_eq!(reply["error"], Value::Null);
        reply
    }
}

/// A new authority, and a certificate from it for 127.0.0.1.
pub struct Certificates {
    /// The key `ca` of an output that trusts it.
    pub ca: String,
    pub certificate: PathBuf,
    pub key: PathBuf,
    _folder: TempDir,
}

impl Certificates {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let common = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
        for own in [
            "-subj /CN=authority -keyout ca.key -out ca.pem",
            "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        ] {
            let mut command = Command::new("openssl");
            finish(command.args(common.split(' ')).args(own.split(' ')).current_dir(&folder))
                .success();
        }
        let [ca, certificate, key] =
            ["ca.pem", "server.pem", "server.key"].map(|name| folder.path().join(name));
        let ca = format!("ca = '''{}'''\n", fs::read_to_string(ca).unwrap());
        Self { ca, certificate, key, _folder: folder }
    }
}
