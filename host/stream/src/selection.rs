//! Which records a subscriber wants.

use trapline_model::Batch;
use trapline_model::batch::Kind;
use wildmatch::WildMatch;

use crate::Subscription;

const KINDS: [Kind; 5] = [Kind::Value, Kind::Trap, Kind::Unreachable, Kind::Alert, Kind::Alarm];

/// The default wants all.
#[derive(Default)]
pub struct Selection {
    monitors: Vec<WildMatch>,
    agents: Vec<WildMatch>,
    kinds: Vec<Kind>,
}

fn admits(globs: &[WildMatch], name: &str) -> bool {
    globs.is_empty() || globs.iter().any(|glob| glob.matches(name))
}

impl Selection {
    pub fn of(Subscription { monitors, agents, kinds, .. }: &Subscription) -> Result<Self, String> {
        let globs = |texts: &[String]| texts.iter().map(|text| WildMatch::new(text)).collect();
        let kind = |name: &String| {
            KINDS.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
                format!("{name:?} is not a kind; there are {}", KINDS.map(Kind::name).join(", "))
            })
        };
        let kinds = kinds.iter().map(kind).collect::<Result<_, _>>()?;
        Ok(Self { monitors: globs(monitors), agents: globs(agents), kinds })
    }

    pub fn rows(&self, batch: &Batch) -> Vec<usize> {
        if !admits(&self.monitors, &batch.monitor) {
            return Vec::new();
        }
        let agent = |&span| admits(&self.agents, batch.heap.text(span).unwrap_or_default());
        let subjects: Vec<_> = batch.subjects.agents.iter().map(agent).collect();
        let wanted = |&row: &usize| {
            subjects[batch.row_subjects[row] as usize]
                && (self.kinds.is_empty()
                    || self.kinds.contains(&Kind::from_code(batch.kinds[row])))
        };
        (0..batch.len()).filter(wanted).collect()
    }
}
