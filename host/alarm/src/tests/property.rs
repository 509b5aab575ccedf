//! Traps are lost, repeated and reordered among polls that take their time, and restarts.

use std::collections::BTreeSet;

use super::*;
use crate::journal::HEADER;

const PORTS: usize = 5;

fn run(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut lab, mut file) = (Lab::new(PORT_DOWN), HEADER.to_vec());
    let mut ports = ['u'; PORTS];
    let (mut on_the_way, mut running) = (Vec::new(), None);
    let mut news = lab.poll(&String::from_iter(ports));
    for _ in 0..random.usize(1..80) {
        match random.u8(..10) {
            0..4 => {
                let (port, state) = (random.usize(..PORTS), ['u', 'd', 's'][random.usize(..3)]);
                ports[port] = state;
                on_the_way.extend(std::iter::repeat_n((port + 1, state), random.usize(..3)));
            }
            4..7 if !on_the_way.is_empty() => {
                let (port, state) = on_the_way.swap_remove(random.usize(..on_the_way.len()));
                news.extend(lab.trap(port, state));
                let stands = |lab: &Lab| {
                    lab.standing().iter().any(|one| *one.description.index == port.to_string())
                };
                assert_eq!(stands(&lab), state == 'd', "seed {seed}: a trap is not at once");
                if let Some(poll) = running.take_if(|_| random.bool()) {
                    news.extend(lab.end(&poll));
                    assert_eq!(
                        stands(&lab),
                        state == 'd',
                        "seed {seed}: an earlier poll overrules"
                    );
                }
            }
            4..9 => match running.take() {
                Some(poll) => {
                    news.extend(lab.end(&PollReport { is_complete: random.bool(), ..poll }))
                }
                None => running = Some(lab.read_ports(&String::from_iter(ports))),
            },
            _ => {
                lab.store(&mut file);
                lab.restart(&file);
                running = None;
            }
        }
        lab.wait(random.i64(0..20));
    }
    news.extend(running.iter().flat_map(|poll| lab.end(poll)));
    news.extend(lab.poll(&String::from_iter(ports)));

    let down =
        (1..).zip(ports).filter(|&(_, state)| state == 'd').map(|(port, _)| port.to_string());
    let down = BTreeSet::from_iter(down);
    let standing = lab.standing().into_iter().map(|one| one.description.index.to_string());
    assert_eq!(BTreeSet::from_iter(standing), down, "seed {seed}");

    let mut announced = BTreeSet::new();
    for one in &news {
        let port = one[1..2].to_owned();
        let is_news =
            if one.starts_with('+') { announced.insert(port) } else { announced.remove(&port) };
        assert!(is_news, "seed {seed}: {one} is announced twice in {news:?}");
    }
    assert_eq!(announced, down, "seed {seed}");
}

#[test]
fn one_poll_after_the_last_change_the_alarms_equal_the_device() {
    (0..500).for_each(run);
}
