//! What is kept for each series, and its form in a snapshot.

use serde::{Deserialize, Serialize, Serializer};
use trapline_sdk::{Instant, LastValue, OwnedValue, Value};

use crate::counter::{Pace, Readings};
use crate::doubt::{self, Doubt};
use crate::speed::Speed;
use crate::window::Window;

#[derive(Default, Deserialize)]
#[serde(from = "Stored<Window, Box<Doubt>>")]
pub struct Series {
    /// The latest number and its time; empty when there is no baseline.
    pub baseline: LastValue,
    pace: Pace,
    pub speed: Speed,
    extra: Option<Box<Extra>>,
}

#[cfg(target_arch = "wasm32")]
const _: () = assert!(size_of::<Series>() == 32);

/// What most series never need.
#[derive(Default)]
struct Extra {
    window: Window,
    doubt: Option<Box<Doubt>>,
}

impl Series {
    /// What was counted between the readings, if that can be believed.
    #[inline]
    pub fn increase(&mut self, readings: Readings) -> Option<f64> {
        let mut doubt = self.extra.as_mut().and_then(|extra| extra.doubt.take());
        let increase = doubt::increase(readings, &mut self.pace, &mut doubt);
        match doubt {
            Some(doubt) => self.extra.get_or_insert_default().doubt = Some(doubt),
            None => self.free_unused(),
        }
        increase
    }

    pub fn window(&mut self) -> &mut Window {
        &mut self.extra.get_or_insert_default().window
    }

    pub fn clear_window(&mut self) {
        if let Some(extra) = &mut self.extra {
            extra.window = Window::default();
        }
        self.free_unused();
    }

    /// Forgets all that was learnt of how the counter behaves.
    pub fn forget_counter(&mut self) {
        (self.pace, self.speed) = Default::default();
        if let Some(extra) = &mut self.extra {
            extra.doubt = None;
        }
    }

    #[inline]
    fn free_unused(&mut self) {
        self.extra.take_if(|extra| extra.doubt.is_none() && extra.window.0.is_empty());
    }
}

// The names are short because a snapshot repeats them for every series.
#[derive(Serialize, Deserialize)]
struct Stored<W, D> {
    /// Null when there is no baseline.
    #[serde(rename = "v")]
    value: OwnedValue,
    #[serde(rename = "t")]
    at: Instant,
    #[serde(rename = "p")]
    pace: Pace,
    #[serde(rename = "w")]
    window: W,
    #[serde(rename = "s", default, skip_serializing_if = "Speed::is_unread")]
    speed: Speed,
    #[serde(rename = "d", skip_serializing_if = "Option::is_none")]
    doubt: Option<D>,
}

impl Serialize for Series {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let none = Extra::default();
        let Extra { window, doubt } = self.extra.as_deref().unwrap_or(&none);
        let stored = Stored {
            value: self.baseline.value().unwrap_or_default().into(),
            at: self.baseline.time(),
            pace: self.pace,
            window,
            speed: self.speed,
            doubt: doubt.as_ref(),
        };
        stored.serialize(serializer)
    }
}

impl From<Stored<Window, Box<Doubt>>> for Series {
    fn from(Stored { value, at, pace, window, speed, doubt }: Stored<Window, Box<Doubt>>) -> Self {
        let mut baseline = LastValue::new(value.get(), at);
        if value == Value::Null {
            baseline.clear();
        }
        let is_needed = doubt.is_some() || !window.0.is_empty();
        Self { baseline, pace, speed, extra: is_needed.then(|| Box::new(Extra { window, doubt })) }
    }
}
