use trapline_model::time::SECOND;
use trapline_snmp::{CommunityMessage, PduHeader, PduType, Version};

use super::*;
use crate::shard::testing::{at, inventory, reporter};

impl Request for char {
    fn write_pdu(&self, request_id: i32, out: &mut Vec<u8>) {
        PduHeader::new(PduType::Get, request_id).write(out, |_| {});
    }
}

/// With these requests for agent 0, which takes two at a time.
fn transport(requests: &str) -> Transport<char> {
    let (inventory, _) = inventory("");
    let mut transport = Transport::new(Arc::new(Commons::new(None)), reporter());
    let agent = inventory.agents.get(0).unwrap();
    transport.set_agent(
        0,
        &agent.name,
        &Arc::new(Agent { max_in_flight: 2, ..Agent::clone(&agent.config) }),
    );
    transport.set_credential(0, &inventory.plan);
    let options = RequestOptions { timeout: SECOND, retries: 1, context: None };
    requests.chars().for_each(|request| transport.submit(0, Job::new(request, options.clone())));
    transport.send(at(0), 0);
    transport
}

fn sent(transport: &mut Transport<char>) -> Vec<i32> {
    let outbox = std::mem::take(&mut transport.outboxes[0]);
    outbox
        .iter()
        .map(|(_, bytes)| CommunityMessage::read(bytes).unwrap().pdu.header.request_id)
        .collect()
}

fn answer(transport: &mut Transport<char>, seconds: Micros, port: u16, id: i32) -> Option<char> {
    let (mut datagram, mut answered) = (Vec::new(), None);
    CommunityMessage::write(&mut datagram, Version::V2c, b"public", |out| {
        PduHeader::new(PduType::Response, id).write(out, |_| {});
    });
    let reply = transport.read_reply(([127, 0, 0, 1], port).into(), &datagram);
    transport.handle_reply(at(seconds), reply, |_, _, job, _| answered = Some(job.request));
    answered
}

#[test]
fn an_answer_gives_its_request_back_once_and_makes_room_for_the_next() {
    let mut transport = transport("abc");
    let [_, second] = sent(&mut transport)[..] else { panic!("not two in flight") };
    assert_eq!(
        [9, 1, 1].map(|port| answer(&mut transport, 0, port, second)),
        [None, Some('b'), None]
    );
    assert_eq!((transport.poll_ready(), transport.health(0)), (Some(0), Health::Up));
    transport.send(at(0), 0);
    assert_eq!(sent(&mut transport).len(), 1);
}

#[test]
fn a_retry_keeps_its_id_and_an_agent_that_was_given_up_is_seen_to_return() {
    let mut transport = transport("a");
    let first = sent(&mut transport);
    assert!(transport.poll_timeout(at(1)).is_none());
    transport.resend(at(1));
    assert_eq!(sent(&mut transport), first);
    let request = transport.poll_timeout(at(2)).unwrap();
    assert_eq!(
        (transport.give_up(at(2), &request).reason, transport.health(0)),
        ("timeout", Health::Down)
    );
    transport.submit(0, request.job);
    transport.send(at(3), 0);
    let id = sent(&mut transport)[0];
    assert_eq!(answer(&mut transport, 3, 1, id), Some('a'));
    assert!(matches!(transport.poll_event(), Some(TransportEvent::Returned(0))));
}
