//! An HTTP receiver whose answers a test chooses.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};

use super::{Value, eventually, parse_lines};

/// A status, and any further header lines. Status 0 hangs up.
pub type Answer = (u16, &'static str);

pub const OK: Answer = (200, "");
pub const DOWN: Answer = (503, "");
/// No answer, until the client gives up.
pub const SLOW: Answer = (1, "");

pub struct Request {
    pub headers: HashMap<String, String>,
    pub records: Vec<Value>,
}

struct State {
    answer: Box<dyn FnMut(&Request) -> Answer + Send>,
    /// With the status that each got.
    requests: Vec<(Request, u16)>,
}

pub struct Receiver {
    address: SocketAddr,
    state: Option<Arc<Mutex<State>>>,
}

impl Receiver {
    pub fn start(answer: impl FnMut(&Request) -> Answer + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State { answer: Box::new(answer), requests: Vec::new() }));
        let (address, weak) = (listener.local_addr().unwrap(), Arc::downgrade(&state));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| weak.strong_count() > 0) {
                let weak = weak.clone();
                std::thread::spawn(move || serve(stream, &weak));
            }
        });
        Self { address, state: Some(state) }
    }

    /// The output `web`, which sends here.
    pub fn output(&self, more_keys: &str) -> String {
        format!(
            "outputs.web = {{ type = 'http', url = 'http://{}/in?key=k3y-in-query', {more_keys} }}\n",
            self.address
        )
    }

    pub fn answer(&self, answer: impl FnMut(&Request) -> Answer + Send + 'static) {
        self.state.as_ref().unwrap().lock().unwrap().answer = Box::new(answer);
    }

    pub fn requests<T>(&self, view: impl FnMut(&(Request, u16)) -> T) -> Vec<T> {
        self.state.as_ref().unwrap().lock().unwrap().requests.iter().map(view).collect()
    }

    /// The records that it has said yes to.
    pub fn accepted<T>(&self, view: impl Fn(&Value) -> Option<T>) -> Vec<T> {
        let of_request = |(request, status): &(Request, u16)| {
            request.records.iter().filter(|_| *status == 200).filter_map(&view).collect::<Vec<_>>()
        };
        self.requests(of_request).into_iter().flatten().collect()
    }

    /// The numbers of the traps that it has accepted, once `last` is among them.
    #[track_caller]
    pub fn numbers_up_to(&self, last: u64) -> Vec<u64> {
        eventually(|| Some(self.accepted(trap_number)).filter(|numbers| numbers.contains(&last)))
            .expect("the last trap never came")
    }
}

pub fn trap_number(record: &Value) -> Option<u64> {
    record["varbinds"][0]["value"].as_u64()
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.state = None;
        // Wakes the listener, which then finds that it is done.
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(stream: TcpStream, state: &Weak<Mutex<State>>) -> Option<()> {
    let mut input = BufReader::new(&stream);
    loop {
        let lines =
            input.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let pairs = lines.filter_map(|line| {
            line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        });
        let headers: HashMap<_, _> = pairs.collect();
        let mut body = vec![0; headers.get("content-length")?.parse().ok()?];
        input.read_exact(&mut body).ok()?;
        let text = match headers.get("content-encoding") {
            Some(_) => std::io::read_to_string(flate2::read::GzDecoder::new(&body[..])).unwrap(),
            None => String::from_utf8(body).unwrap(),
        };
        let (request, state) = (Request { headers, records: parse_lines(&text) }, state.upgrade()?);
        // As some receivers do, it repeats what it was sent.
        let echo = format!("for {:?}", request.headers.get("authorization"));
        let mut state = state.lock().unwrap();
        let (status, more) = (state.answer)(&request);
        state.requests.push((request, status));
        drop(state);
        if status == SLOW.0 {
            continue;
        }
        let reply =
            format!("HTTP/1.1 {status} X\r\n{more}content-length: {}\r\n\r\n{echo}", echo.len());
        (&stream).write_all(Some(reply).filter(|_| status != 0)?.as_bytes()).ok()?;
    }
}
