//! An HTTP server that answers as a test says.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

pub struct Request {
    /// The path and the query.
    pub target: String,
    pub authorization: String,
}

pub struct Answer {
    pub status: u16,
    pub body: String,
    /// The connection closes before the end of the body.
    pub is_cut: bool,
}

impl Answer {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, body: body.to_string(), is_cut: false }
    }
}

type Handler = Box<dyn FnMut(&Request) -> Answer + Send>;

pub struct Server {
    pub url: String,
    handler: Arc<Mutex<Handler>>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let handler = Arc::new(Mutex::<Handler>::new(Box::new(|_| Answer::new(503, ""))));
        let weak = Arc::downgrade(&handler);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(handler) = weak.upgrade() else { return };
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                    continue;
                };
                let authorization =
                    head.iter().find_map(|line| line.strip_prefix("authorization: "));
                let request = Request {
                    target: target.into(),
                    authorization: authorization.unwrap_or_default().into(),
                };
                let Answer { status, body, is_cut } = handler.lock().unwrap()(&request);
                let length = body.len() + usize::from(is_cut);
                let _ = write!(
                    stream,
                    "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
                );
            }
        });
        Self { url, handler }
    }

    pub fn answer(&self, handler: impl FnMut(&Request) -> Answer + Send + 'static) {
        *self.handler.lock().unwrap() = Box::new(handler);
    }

    /// Prometheus's list of `sw1` to `swCOUNT`, on addresses of loopback.
    pub fn list_targets(&self, count: usize) {
        self.answer(move |_| Answer::new(200, targets(count)));
    }
}

pub fn targets(count: usize) -> serde_json::Value {
    let group = |number| serde_json::json!({"targets": [format!("127.0.0.{number}")], "labels": {"name": format!("sw{number}")}});
    (1..=count).map(group).collect()
}
