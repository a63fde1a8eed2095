//! A message's headers, as they travel in [`Record::headers`](crate::Record::headers).

pub fn append(out: &mut Vec<u8>, name: &str, value: &[u8]) {
    for part in [name.as_bytes(), value] {
        out.extend_from_slice(&(part.len() as u32).to_le_bytes());
        out.extend_from_slice(part);
    }
}

pub fn read(mut bytes: &[u8]) -> impl Iterator<Item = (&str, &[u8])> {
    let mut part = move || {
        let length = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
        bytes.split_off(..length as usize)
    };
    std::iter::from_fn(move || Some((std::str::from_utf8(part()?).ok()?, part()?)))
}
