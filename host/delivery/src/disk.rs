//! The room that all spools share, and the backlogs in it that nobody is sending: orphans, whose
//! output is gone, and rejected records. Those give way to records that can be delivered.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use trapline_model::ledger::Stage;

use crate::clock::now;
use crate::queued::Queued;
use crate::spool::{Frame, Recovered, Spool};

/// The counters of backlogs that are gone are kept for about so many.
const MOST_EMPTY: usize = 1024;

/// In the order in which they give way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Idle {
    Orphan,
    Rejected,
}

#[derive(Default)]
pub struct Disk {
    data_dir: PathBuf,
    /// Bytes, for all together.
    limit: u64,
    /// The bytes in the spools of outputs, and in the journal.
    pub in_use: AtomicU64,
    /// Apart from the backlogs, so that a spool that has room takes no lock.
    idle_bytes: AtomicU64,
    backlogs: Mutex<BTreeMap<(Idle, String), Backlog>>,
}

struct Backlog {
    spool: Spool,
    /// For the next batch that is added.
    next_number: u64,
    counters: Stage,
}

/// How large an idle backlog is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub records: u64,
    pub bytes: u64,
}

/// The last tenth is for what is written before another spool has made room.
pub fn nine_tenths(bytes: u64) -> u64 {
    bytes / 10 * 9
}

/// Room is won a whole segment at a time.
pub fn segment_bytes(limit: u64) -> u64 {
    (limit / 32).min(16 << 20)
}

impl Idle {
    fn folder(self) -> &'static str {
        match self {
            Self::Orphan => "spool",
            Self::Rejected => "rejected",
        }
    }

    fn stage(self) -> &'static str {
        match self {
            Self::Orphan => "orphan",
            Self::Rejected => "rejected",
        }
    }
}

impl Backlog {
    /// Also gives what is wrong with it.
    fn open(kind: Idle, name: &str, dir: PathBuf) -> (Self, Vec<String>) {
        let (spool, Recovered { frames, gaps, complaints }) = Spool::open(dir);
        let own = frames.iter().filter(|frame| frame.place.segment.generation == 0);
        let next_number = own.map(|frame| frame.after()).max().unwrap_or(0);
        let mut counters = Stage::new(kind.stage(), name);
        counters.came_in = spool.records();
        counters.add_unread("spool-damaged", gaps.iter().map(|&(_, records)| records).sum());
        (Self { spool, next_number, counters }, complaints)
    }

    fn size(&self) -> Size {
        Size { records: self.spool.records(), bytes: self.spool.bytes() }
    }

    fn append(&mut self, batches: &[Queued], segment_bytes: u64) -> io::Result<()> {
        let mut lanes: BTreeMap<u8, Vec<Queued>> = BTreeMap::new();
        for (batch, number) in batches.iter().zip(self.next_number..) {
            lanes
                .entry(batch.records.priority)
                .or_default()
                .push(Queued { number, ..batch.clone() });
        }
        self.next_number += batches.len() as u64;
        let before = self.spool.records();
        let appended = lanes.into_iter().try_for_each(|(lane, batches)| {
            self.spool.append(lane, &Frame::pack(now(), &batches)?, segment_bytes).map(drop)
        });
        self.counters.came_in += self.spool.records() - before;
        self.spool.sync().and(appended)
    }

    fn drop_segment(&mut self, reason: &'static str) -> bool {
        let Some(segment) = self.spool.least_wanted() else { return false };
        self.counters.dropped.add(reason, self.spool.delete(segment));
        true
    }
}

impl Disk {
    pub fn new(data_dir: &Path, spool_limit: u64) -> Self {
        Self { data_dir: data_dir.into(), limit: nine_tenths(spool_limit), ..Self::default() }
    }

    pub fn dir(&self, kind: Idle, name: &str) -> PathBuf {
        self.data_dir.join(kind.folder()).join(name)
    }

    /// Those that have a folder.
    pub fn names(&self, kind: Idle) -> Vec<String> {
        let entries = self.data_dir.join(kind.folder()).read_dir().into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.path().is_dir());
        folders.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }

    fn change<T>(&self, change: impl FnOnce(&mut BTreeMap<(Idle, String), Backlog>) -> T) -> T {
        let mut backlogs = self.backlogs.lock();
        let outcome = change(&mut backlogs);
        self.idle_bytes.store(backlogs.values().map(|one| one.spool.bytes()).sum(), Relaxed);
        outcome
    }

    /// Takes charge of what is in that folder, unless it has already. Gives what is wrong with it.
    pub fn load(&self, kind: Idle, name: &str) -> Vec<String> {
        let key = (kind, name.to_owned());
        if self.backlogs.lock().get(&key).is_some_and(|known| known.spool.bytes() > 0) {
            return Vec::new();
        }
        let (mut found, complaints) = Backlog::open(kind, name, self.dir(kind, name));
        if found.counters.came_in == 0 {
            found.spool.remove_dir();
            return complaints;
        }
        self.change(|backlogs| {
            if backlogs.len() > MOST_EMPTY {
                backlogs.retain(|_, backlog| backlog.spool.bytes() > 0);
            }
            backlogs
                .get(&key)
                .into_iter()
                .for_each(|earlier| found.counters.merge(&earlier.counters));
            backlogs.insert(key, found);
        });
        complaints
    }

    /// For an output that is about to open that folder.
    pub fn release_orphan(&self, name: &str) {
        self.change(|backlogs| {
            if let Some(orphan) = backlogs.get_mut(&(Idle::Orphan, name.into())) {
                orphan.counters.went_on += orphan.spool.records();
                orphan.spool = Spool::empty(self.dir(Idle::Orphan, name));
            }
        });
    }

    fn rejected_of<'a>(
        &self,
        backlogs: &'a mut BTreeMap<(Idle, String), Backlog>,
        name: &str,
    ) -> &'a mut Backlog {
        let open = || Backlog::open(Idle::Rejected, name, self.dir(Idle::Rejected, name)).0;
        backlogs.entry((Idle::Rejected, name.into())).or_insert_with(open)
    }

    /// Once it returns, they are on disk.
    pub fn set_aside(&self, name: &str, batches: &[Queued]) -> io::Result<()> {
        let outcome = self.change(|backlogs| {
            self.rejected_of(backlogs, name).append(batches, segment_bytes(self.limit))
        });
        self.make_room(0);
        outcome
    }

    /// Deletes from the idle backlogs until `bytes` more fit, or nothing is left of them.
    pub fn make_room(&self, bytes: u64) {
        let is_crowded = || {
            let idle = self.idle_bytes.load(Relaxed);
            idle > 0 && idle + self.in_use.load(Relaxed) + bytes > self.limit
        };
        while is_crowded() && self.give_way() {}
    }

    /// Deletes one segment, of the lowest priority and the largest backlog. False if there is none.
    pub fn give_way(&self) -> bool {
        self.change(|backlogs| {
            let ranked = backlogs.iter_mut().filter_map(|(&(kind, _), backlog)| {
                let lane = backlog.spool.least_wanted()?.lane;
                Some(((kind, lane, std::cmp::Reverse(backlog.spool.bytes())), backlog))
            });
            let victim = ranked.min_by_key(|(rank, _)| *rank);
            victim.is_some_and(|(_, backlog)| backlog.drop_segment("spool-full"))
        })
    }

    /// Gives the number of its records.
    pub fn discard(&self, kind: Idle, name: &str) -> u64 {
        self.change(|backlogs| {
            let Some(backlog) = backlogs.get_mut(&(kind, name.into())) else { return 0 };
            let records = backlog.spool.records();
            while backlog.drop_segment("discarded") {}
            if records > 0 {
                backlog.spool.remove_dir();
            }
            records
        })
    }

    /// Renames a backlog's segments into `target`; see [`Spool::take_from`].
    pub fn hand_over(
        &self,
        source: &(Idle, String),
        target: &mut Spool,
        room: usize,
        taken: &mut Recovered,
    ) -> io::Result<()> {
        self.change(|backlogs| {
            let Some(backlog) = backlogs.get_mut(source) else { return Ok(()) };
            let before = backlog.spool.records();
            let outcome = target.take_from(&mut backlog.spool, room, taken);
            backlog.counters.went_on += before - backlog.spool.records();
            if before > 0 {
                backlog.spool.remove_dir();
            }
            outcome
        })
    }

    /// Gives the number of records that have become `new`'s.
    pub fn move_rejected(&self, old: &str, new: &str) -> io::Result<u64> {
        self.change(|backlogs| {
            let key = (Idle::Rejected, old.to_owned());
            let Some(mut source) = backlogs.remove(&key) else { return Ok(0) };
            let (target, offered) = (self.rejected_of(backlogs, new), source.spool.records());
            let held = target.spool.records();
            let outcome =
                target.spool.take_from(&mut source.spool, usize::MAX, &mut Recovered::default());
            let moved = target.spool.records() - held;
            target.counters.came_in += moved;
            source.counters.went_on += offered - source.spool.records();
            source.spool.remove_dir();
            backlogs.insert(key, source);
            outcome.map(|()| moved)
        })
    }

    /// Of those that hold anything.
    pub fn sizes(&self) -> BTreeMap<(Idle, String), Size> {
        let backlogs = self.backlogs.lock();
        let sizes = backlogs.iter().map(|(key, backlog)| (key.clone(), backlog.size()));
        sizes.filter(|(_, size)| size.records > 0).collect()
    }

    pub fn ledger(&self) -> Vec<Stage> {
        let counters = |backlog: &Backlog| Stage {
            queued: backlog.spool.records(),
            ..backlog.counters.clone()
        };
        self.backlogs.lock().values().map(counters).collect()
    }
}
