use super::*;
use crate::journal::{self, End, HEADER};
use crate::{Change, Saved};

impl Lab {
    /// Goes on with nothing but what `file` holds.
    pub fn restart(&mut self, file: &[u8]) {
        let Saved { agents, .. } = journal::read(file).saved;
        self.alarms = Alarms::default();
        self.alarms.set_rules(&self.config.alarms, &self.config.monitors);
        for (name, saved) in agents {
            self.alarms.restore(self.now, &name, Some(&self.agent_config()), saved);
        }
    }

    pub fn store(&mut self, file: &mut Vec<u8>) {
        journal::write_frame(file.len() as u64, &self.alarms.take_changes(self.now), file);
    }
}

#[test]
fn a_restart_announces_nothing_again_and_knows_which_ports_were_up() {
    let (mut lab, mut file) = (Lab::new(PORT_DOWN), HEADER.to_vec());
    lab.poll("uud");
    lab.poll("dud");
    lab.store(&mut file);
    let before = lab.standing();
    lab.restart(&file);
    assert_eq!(lab.standing(), before);
    assert_eq!(lab.poll("ddd"), ["+2"]);
}

#[test]
fn a_fault_that_was_waiting_is_raised_by_a_poll_and_not_by_the_time_that_has_passed() {
    let (mut lab, mut file) = (Lab::new(&format!("{PORT_DOWN}for = '1m'")), HEADER.to_vec());
    lab.poll("uu");
    lab.poll("dd");
    lab.store(&mut file);
    lab.now.steady += 3_600 * SECOND;
    lab.restart(&file);
    lab.wait(1);
    assert_eq!(lab.poll("ud"), ["+2"]);
}

#[test]
fn another_node_goes_on_where_one_left_off() {
    let (mut old, mut new) = (Lab::new(PORT_DOWN), Lab::new(PORT_DOWN));
    old.poll("uu");
    old.poll("du");
    old.alarms.take_changes(old.now);
    let bytes = journal::write_agent(&old.alarms.release(&old.agent).unwrap());
    assert!(old.news().is_empty() && old.standing().is_empty());
    let saved = journal::read_agent(&bytes).unwrap();
    new.alarms.restore(new.now, &"sw1".into(), Some(&new.agent_config()), saved);
    assert_eq!(new.poll("ud"), ["-1 poll", "+2"]);
}

#[test]
fn no_damage_passes_for_a_sound_file_with_all_of_its_frames() {
    let (mut lab, mut file) = (Lab::new(PORT_DOWN), HEADER.to_vec());
    lab.trap(1, 'd');
    lab.store(&mut file);
    let last = file.len() as u64;
    journal::write_frame(last, &[Change::Sending(7, lab.standing())], &mut file);
    let whole = journal::read(&file);
    assert_eq!((whole.end, whole.last_frame, whole.saved.unsent[&7].len()), (End::Sound, last, 1));
    for at in 0..file.len() {
        let mut flipped = file.clone();
        flipped[at] ^= 1 << (at % 8);
        assert_ne!(journal::read(&flipped).end, End::Sound);
        assert!(journal::read(&file[..at]).last_frame < last);
    }
}
