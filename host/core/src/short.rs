//! Keys, names and paths are short, and for those a call to `memcmp` or `memcpy` costs more than the work.

/// Returns the new length.
#[inline(always)]
pub fn append(bytes: &mut Vec<u8>, part: &[u8]) -> u32 {
    match (part, part.first_chunk::<8>(), part.last_chunk::<8>()) {
        ([], ..) => {}
        ([only], ..) => bytes.push(*only),
        (_, Some(first), Some(last)) if part.len() <= 16 => {
            let end = bytes.len() + part.len();
            bytes.extend_from_slice(first);
            bytes.truncate(end - 8);
            bytes.extend_from_slice(last);
        }
        _ => bytes.extend_from_slice(part),
    }
    bytes.len() as u32
}

#[inline(always)]
pub(crate) fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    a.len() == b.len()
        && match a.len() {
            4..8 => same_ends::<4>(a, b),
            8..=16 => same_ends::<8>(a, b),
            17..=32 => same_ends::<16>(a, b),
            _ => a == b,
        }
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
