//! A table that stays bounded when anyone can make up keys.

use std::hash::Hash;

use foldhash::HashMap;

/// Entries live in two generations. When the recent one is full, those that were not used during
/// it are put out, and it becomes the older.
pub struct Generations<K, V> {
    recent: HashMap<K, V>,
    older: HashMap<K, V>,
    room: usize,
}

impl<K, V> Default for Generations<K, V> {
    fn default() -> Self {
        Self { recent: HashMap::default(), older: HashMap::default(), room: 0 }
    }
}

impl<K: Hash + Eq, V> Generations<K, V> {
    /// Counts as a use.
    #[inline]
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        if !self.older.is_empty()
            && self.recent.len() < self.room
            && let Some((key, value)) = self.older.remove_entry(key)
        {
            self.recent.insert(key, value);
        }
        self.recent.get_mut(key).or_else(|| self.older.get_mut(key))
    }

    /// Does not count as a use.
    #[inline]
    pub fn peek(&self, key: &K) -> Option<&V> {
        self.recent.get(key).or_else(|| self.older.get(key))
    }

    /// Gives the values that were put out. A generation is full at `room` entries.
    pub fn insert(&mut self, key: K, value: V, room: usize) -> Vec<V> {
        self.room = room;
        let put_out = if self.recent.len() >= room { self.age() } else { Vec::new() };
        self.older.remove(&key);
        self.recent.insert(key, value);
        put_out
    }

    /// Ends a generation, and gives the values that were put out.
    pub fn age(&mut self) -> Vec<V> {
        std::mem::swap(&mut self.recent, &mut self.older);
        self.recent.drain().map(|(_, value)| value).collect()
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.recent.values().chain(self.older.values())
    }

    pub fn remove(&mut self, key: &K) {
        self.recent.remove(key);
        self.older.remove(key);
    }

    pub fn remove_if(&mut self, gone: impl Fn(&K, &V) -> bool) -> Vec<V> {
        let generations = [&mut self.recent, &mut self.older].into_iter();
        let removed =
            generations.flat_map(|generation| generation.extract_if(|key, value| gone(key, value)));
        removed.map(|(_, value)| value).collect()
    }
}
