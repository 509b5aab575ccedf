//! The ciphers. Keys are expanded for each message: that costs less than the cache misses of a
//! kilobyte of round keys for each agent.

use aes::cipher::block_padding::NoPadding;
use aes::cipher::{
    BlockCipherDecrypt, BlockCipherEncrypt, BlockModeDecrypt, BlockModeEncrypt, KeyInit, KeyIvInit,
};
use trapline_config::PrivacyProtocol::{self, *};

pub const DES_BLOCK: usize = 8;

pub fn is_des(protocol: PrivacyProtocol) -> bool {
    matches!(protocol, Des | TripleDes)
}

/// What makes one message's IV.
#[derive(Clone, Copy)]
pub struct Nonce {
    pub boots: u32,
    pub time: u32,
    pub salt: [u8; 8],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Encrypt,
    Decrypt,
}

/// Works in place. Fails for DES on a part of a block.
pub fn apply(
    protocol: PrivacyProtocol,
    direction: Direction,
    key: &[u8],
    nonce: Nonce,
    data: &mut [u8],
) -> Option<()> {
    let key = key.get(..protocol.key_length())?;
    match protocol {
        Des => chain_blocks::<des::Des>(direction, key, nonce, data),
        TripleDes => chain_blocks::<des::TdesEde3>(direction, key, nonce, data),
        Aes128 => feed_back::<aes::Aes128Enc>(direction, key, nonce, data),
        Aes192 | Aes192C => feed_back::<aes::Aes192Enc>(direction, key, nonce, data),
        Aes256 | Aes256C => feed_back::<aes::Aes256Enc>(direction, key, nonce, data),
    }
}

fn chain_blocks<C>(direction: Direction, key: &[u8], nonce: Nonce, data: &mut [u8]) -> Option<()>
where
    C: BlockCipherEncrypt + BlockCipherDecrypt + KeyInit,
{
    let (key, seed) = key.split_last_chunk::<DES_BLOCK>()?;
    let iv = (u64::from_be_bytes(*seed) ^ u64::from_be_bytes(nonce.salt)).to_be_bytes();
    let length = data.len();
    match direction {
        Direction::Encrypt => cbc::Encryptor::<C>::new_from_slices(key, &iv)
            .ok()?
            .encrypt_padded::<NoPadding>(data, length)
            .ok(),
        Direction::Decrypt => cbc::Decryptor::<C>::new_from_slices(key, &iv)
            .ok()?
            .decrypt_padded::<NoPadding>(data)
            .ok(),
    }
    .map(drop)
}

fn feed_back<C: BlockCipherEncrypt + KeyInit>(
    direction: Direction,
    key: &[u8],
    nonce: Nonce,
    data: &mut [u8],
) -> Option<()> {
    let iv = (u128::from(nonce.boots) << 96
        | u128::from(nonce.time) << 64
        | u128::from(u64::from_be_bytes(nonce.salt)))
    .to_be_bytes();
    match direction {
        Direction::Encrypt => {
            cfb_mode::Encryptor::<C>::new_from_slices(key, &iv).ok()?.encrypt(data)
        }
        Direction::Decrypt => {
            cfb_mode::Decryptor::<C>::new_from_slices(key, &iv).ok()?.decrypt(data)
        }
    }
    Some(())
}
