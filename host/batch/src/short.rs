//! Keys, names and paths are short, and for those a call to `memcmp` or `memcpy` costs more than the work.

use std::mem::MaybeUninit;

/// Returns the new length.
#[inline(always)]
#[expect(
    unsafe_code,
    reason = "safe code checks the capacity for each end, and takes twice as long"
)]
pub fn append(bytes: &mut Vec<u8>, part: &[u8]) -> u32 {
    /// Copies the two ends, which may overlap.
    #[inline(always)]
    fn copy_ends<const N: usize>(room: &mut [MaybeUninit<u8>], part: &[u8]) {
        let last = part.len() - N;
        room[..N].write_copy_of_slice(&part[..N]);
        room[last..].write_copy_of_slice(&part[last..]);
    }
    bytes.reserve(part.len());
    let (length, room) = (bytes.len() + part.len(), &mut bytes.spare_capacity_mut()[..part.len()]);
    match part.len() {
        8..=16 => copy_ends::<8>(room, part),
        17..=32 => copy_ends::<16>(room, part),
        4..8 => copy_ends::<4>(room, part),
        2..4 => copy_ends::<2>(room, part),
        1 => copy_ends::<1>(room, part),
        0 => {}
        _ => _ = room.write_copy_of_slice(part),
    }
    // SAFETY: each arm has written all of `room`, as a part of up to `2 * N` bytes has only its two ends.
    unsafe { bytes.set_len(length) };
    length as u32
}

#[inline(always)]
pub fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    a.len() == b.len()
        && match a.len() {
            0 => true,
            1 => a[0] == b[0],
            2..4 => same_ends::<2>(a, b),
            4..8 => same_ends::<4>(a, b),
            8..=16 => same_ends::<8>(a, b),
            17..=32 => same_ends::<16>(a, b),
            _ => a == b,
        }
}

/// Serde would write a slice byte by byte.
pub fn as_bytes<S: serde::Serializer>(
    bytes: &impl AsRef<[u8]>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes.as_ref())
}

#[test]
fn a_difference_is_found_at_any_length_and_place() {
    for length in 0..40 {
        let bytes = vec![1; length];
        assert!(same_bytes(&bytes, &bytes.clone()) && !same_bytes(&bytes, &vec![1; length + 1]));
        for place in 0..length {
            let mut other = bytes.clone();
            other[place] = 2;
            assert!(!same_bytes(&bytes, &other));
        }
    }
}

#[test]
fn a_part_of_any_length_is_appended_whole() {
    for length in 0..40 {
        let mut bytes = vec![0];
        let part: Vec<_> = (1..=length).collect();
        assert_eq!(append(&mut bytes, &part), u32::from(length) + 1);
        assert_eq!(bytes, (0..=length).collect::<Vec<_>>());
    }
}
