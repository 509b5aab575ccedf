//! Informs that a filter has not passed, and so may be holding in its memory.
//!
//! Each entry is a frame in `journal/`, which is a spool like any other. Its informs are
//! acknowledged once it is synced, and it is deleted once the filter has accounted for them.
//! After a crash, the filter is asked about them again.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use trapline_model::{AckToken, Alert, Batch, Sink};

use crate::Settings;
use crate::clock::now;
use crate::disk::{Disk, segment_bytes};
use crate::queued::Queued;
use crate::spool::{self, Frame, Place, Spool, SpoolUpdate};

/// Entries that come within this time share a sync.
const GATHERING: Duration = Duration::from_millis(5);
/// Memory for entries that wait for the disk. Past it, informs are not acknowledged.
const WAITING_BYTES: usize = 32 << 20;
/// The part of `--spool-limit` past which the oldest entries go to the outputs as they are.
const PART_OF_LIMIT: u64 = 8;

pub struct Journal(Arc<Shared>);

struct Shared {
    requests: Mutex<Requests>,
    changed: Condvar,
    files: Mutex<Files>,
    delivery: Weak<dyn Sink>,
}

#[derive(Default)]
struct Requests {
    next_entry: u64,
    added: Vec<(u64, Batch, Vec<AckToken>)>,
    added_bytes: usize,
    /// Entries, and whether their informs are accounted for.
    ended: Vec<(u64, bool)>,
    has_thread: bool,
}

struct Files {
    dir: PathBuf,
    spool: Spool,
    places: BTreeMap<u64, Place>,
    /// Entries that have gone to the outputs as they are, and stay until they are safe there.
    leaving: BTreeMap<u64, Place>,
    limit: u64,
    disk: Arc<Disk>,
    /// The bytes that `disk` knows of.
    charged: u64,
    is_failing: bool,
}

impl Journal {
    pub fn new(settings: &Settings, disk: Arc<Disk>, delivery: Weak<dyn Sink>) -> Self {
        let dir = settings.data_dir.join("journal");
        let (spool, limit) = (Spool::empty(dir.clone()), settings.spool_limit / PART_OF_LIMIT);
        let (places, leaving) = Default::default();
        let files =
            Files { dir, spool, places, leaving, limit, disk, charged: 0, is_failing: false };
        let (requests, changed) = Default::default();
        Self(Arc::new(Shared { requests, changed, files: Mutex::new(files), delivery }))
    }

    pub fn add(&self, rows: Batch, acks: &[AckToken]) -> AckToken {
        let entry = self.0.request(|requests| {
            requests.next_entry += 1;
            if requests.added_bytes > WAITING_BYTES {
                // Not done, so their senders send them again.
                drop(acks.to_vec());
            } else {
                requests.added_bytes += rows.size();
                requests.added.push((requests.next_entry, rows, acks.to_vec()));
            }
            requests.next_entry
        });
        self.0.token_for(entry)
    }

    /// Gives what an earlier run left, the oldest first, each with the token that deletes it.
    pub fn recover(&self, alerts: &dyn Sink) -> Vec<(Batch, AckToken)> {
        let shared = &self.0;
        let mut files = shared.files.lock();
        let (spool, mut recovered) = Spool::open(files.dir.clone());
        files.spool = spool;
        recovered.frames.sort_by_key(|frame| frame.key);
        shared.requests.lock().next_entry = recovered.frames.last().map_or(0, |last| last.key);
        let mut lost: u64 = recovered.gaps.iter().map(|&(_, records)| records).sum();
        let mut entries = Vec::new();
        for frame in recovered.frames {
            files.places.insert(frame.key, frame.place);
            match files.read(frame.place) {
                Some(rows) => entries.push((rows, shared.token_for(frame.key))),
                None => {
                    lost += frame.left();
                    files.delete(frame.key);
                }
            }
        }
        files.charge();
        if lost > 0 || !recovered.complaints.is_empty() {
            let message = format!(
                "{} is damaged; at least {lost} informs that a filter had not passed cannot be read",
                files.dir.display()
            );
            alerts.alert(Alert { count: Some(lost), ..Alert::new("spool-damaged", message) });
        }
        entries
    }

    /// Carries out what has been asked so far.
    pub fn flush(&self) {
        self.0.work();
    }
}

impl Shared {
    fn request<T>(self: &Arc<Self>, change: impl FnOnce(&mut Requests) -> T) -> T {
        let mut requests = self.requests.lock();
        if !requests.has_thread {
            let (shared, thread) =
                (self.clone(), std::thread::Builder::new().name("journal".into()));
            requests.has_thread = thread.spawn(move || shared.run()).is_ok();
        }
        self.changed.notify_one();
        change(&mut requests)
    }

    fn token_for(self: &Arc<Self>, entry: u64) -> AckToken {
        let shared = self.clone();
        AckToken::new(move |safe| shared.request(|requests| requests.ended.push((entry, safe))))
    }

    fn run(self: Arc<Self>) {
        while self.delivery.strong_count() > 0 {
            let is_idle =
                |requests: &mut Requests| requests.added.is_empty() && requests.ended.is_empty();
            self.changed.wait_while(&mut self.requests.lock(), is_idle);
            std::thread::sleep(GATHERING);
            self.work();
        }
    }

    fn work(self: &Arc<Self>) {
        let mut files = self.files.lock();
        let (added, ended) = {
            let mut requests = self.requests.lock();
            requests.added_bytes = 0;
            (std::mem::take(&mut requests.added), std::mem::take(&mut requests.ended))
        };
        let Some(delivery) = self.delivery.upgrade() else { return };
        files.append(added).into_iter().for_each(|alert| delivery.alert(alert));
        let mut unaccounted = Vec::new();
        for (entry, safe) in ended {
            match safe {
                true => files.delete(entry),
                false => unaccounted.extend(files.places.remove_entry(&entry)),
            }
        }
        if files.spool.bytes() > files.limit && files.leaving.is_empty() {
            unaccounted.extend(files.take_oldest_segment());
        }
        for (entry, place) in unaccounted {
            files.leaving.insert(entry, place);
            let (rows, stored) = (files.read(place), self.token_for(entry));
            // An output that drops them counts that.
            let acks = [AckToken::new(move |_| stored.done())];
            rows.iter().for_each(|rows| delivery.send(rows.unfiltered(), &acks));
        }
        files.charge();
    }
}

impl Files {
    /// Gives an alert if that fails, and did not the last time.
    fn append(&mut self, added: Vec<(u64, Batch, Vec<AckToken>)>) -> Option<Alert> {
        if added.is_empty() {
            return None;
        }
        let mut acks = Vec::new();
        let appended = added.into_iter().try_for_each(|(number, rows, more)| {
            let batch = Queued { records: Arc::new(rows), number, id_prefix: 0, first_id: 0 };
            let frame = Frame::pack(now(), &[batch])?;
            self.places.insert(number, self.spool.append(0, &frame, segment_bytes(self.limit))?);
            acks.extend(more);
            Ok(())
        });
        let synced = self.spool.sync().map(|()| acks.into_iter().for_each(AckToken::done));
        let error = synced.and(appended).err();
        let was_failing = std::mem::replace(&mut self.is_failing, error.is_some());
        error.filter(|_| !was_failing).map(|error| {
            let message = format!(
                "cannot write {}, so informs that a filter holds are not acknowledged: {error}",
                self.dir.display()
            );
            Alert::new("spool-failing", message)
        })
    }

    fn delete(&mut self, entry: u64) {
        let place = self.places.remove(&entry).or_else(|| self.leaving.remove(&entry));
        self.spool.apply(place.map(SpoolUpdate::Discard).into_iter().collect());
    }

    fn read(&self, place: Place) -> Option<Batch> {
        let batch = spool::read(&self.dir, place).ok()??.pop()?;
        Some(Arc::unwrap_or_clone(batch.records))
    }

    fn take_oldest_segment(&mut self) -> Vec<(u64, Place)> {
        let oldest = self.places.first_key_value().map(|(_, place)| place.segment);
        let mut places = Vec::new();
        while let Some(first) =
            self.places.first_entry().filter(|first| Some(first.get().segment) == oldest)
        {
            places.push(first.remove_entry());
        }
        places
    }

    fn charge(&mut self) {
        let before = std::mem::replace(&mut self.charged, self.spool.bytes());
        self.disk.in_use.fetch_add(self.charged.wrapping_sub(before), Relaxed);
        self.disk.make_room(0);
    }
}
