//! The classic BPF program with which the kernel chooses between a socket and its flood socket.

use std::net::IpAddr;

use libc::{
    BPF_ABS, BPF_ALU, BPF_B, BPF_JA, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_MISC, BPF_RET, BPF_RSH,
    BPF_TAX, BPF_W, BPF_X, BPF_XOR, SKF_NET_OFF, sock_filter,
};

/// Where the source address lies in an IP header.
const V4_SOURCE: i32 = 12;
const V6_SOURCE: i32 = 8;

/// As the program folds it. Two senders may share one, and are then diverted together.
fn fold(address: IpAddr) -> u32 {
    match address.to_canonical() {
        IpAddr::V4(v4) => v4.to_bits(),
        IpAddr::V6(v6) => {
            (0..4).fold(0, |folded, word| folded ^ (v6.to_bits() >> (32 * word)) as u32)
        }
    }
}

fn step(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

/// It gives the position of a socket in its group: 1 for these senders, and 0 for all others.
pub fn program(senders: &[IpAddr]) -> Vec<sock_filter> {
    let load = |size, offset: i32| step(BPF_LD | size | BPF_ABS, (SKF_NET_OFF + offset) as u32);
    let equals = |k, jt, jf| sock_filter { jt, jf, ..step(BPF_JMP | BPF_JEQ | BPF_K, k) };
    let mut fold_v6 = vec![load(BPF_W, V6_SOURCE)];
    for word in 1..4 {
        let keep = step(BPF_MISC | BPF_TAX, 0);
        fold_v6.extend([
            keep,
            load(BPF_W, V6_SOURCE + 4 * word),
            step(BPF_ALU | BPF_XOR | BPF_X, 0),
        ]);
    }
    let mut program = vec![
        load(BPF_B, 0),
        step(BPF_ALU | BPF_RSH | BPF_K, 4),
        equals(4, 0, 2),
        load(BPF_W, V4_SOURCE),
        step(BPF_JMP | BPF_JA, fold_v6.len() as u32),
    ];
    program.extend(fold_v6);
    for &sender in senders {
        program.extend([equals(fold(sender), 0, 1), step(BPF_RET | BPF_K, 1)]);
    }
    program.push(step(BPF_RET | BPF_K, 0));
    program
}
