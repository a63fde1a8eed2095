//! The members of records that a guest's record type names. The host finds them, so that the guest need not parse.

use std::sync::Arc;

use plimsoll_json::{FieldId, Scanner};

use crate::frame::{Member, WantedFields};
use crate::records::{Form, Records};

/// A step has few kinds of input. This bounds the list if it is sent ever new ones.
const MOST_MAPPINGS: usize = 16;

type Found<'a> = dyn FnMut(usize, &[u8], [u32; 2]) + 'a;

/// Finds some members in any records: where their source has noted them, or else by a scan.
pub struct MemberReader {
    members: Vec<Member>,
    /// For each kind of input, the index there of each member. `None` if it lacks any of them.
    mappings: Vec<(Arc<WantedFields>, Option<Vec<usize>>)>,
    scanner: Option<(Scanner, Vec<FieldId>)>,
}

impl MemberReader {
    pub fn new(members: Vec<Member>) -> Self {
        Self { members, mappings: Vec::new(), scanner: None }
    }

    /// Calls `found` with the index of each member that the record has, and a buffer with the span of its value.
    /// `among` says which of some records it is. `false`, with no calls, if parsers could disagree about the record.
    #[inline(always)]
    pub fn read(
        &mut self,
        bytes: &[u8],
        among: Option<(&Records, usize)>,
        mut found: impl FnMut(usize, &[u8], [u32; 2]),
    ) -> bool {
        if let Some((records, row)) = among
            && let Form::Encoded { buffer, decoded: Some(frame), .. } = &records.form
            && let Some(mapping) = self.mapping(&frame.fields)
        {
            if !frame.irregular.is_empty() && frame.irregular.binary_search(&(row as u32)).is_ok() {
                return self.scan(bytes, &mut found);
            }
            for (index, &theirs) in mapping.iter().enumerate() {
                if let Some(&span) =
                    frame.members[theirs].get(row).filter(|[start, end]| start < end)
                {
                    found(index, buffer, span);
                }
            }
            return true;
        }
        self.scan(bytes, &mut found)
    }

    #[inline(always)]
    fn mapping(&mut self, theirs: &Arc<WantedFields>) -> Option<&[usize]> {
        let known = self.mappings.iter().position(|(known, _)| Arc::ptr_eq(known, theirs));
        let index = known.unwrap_or_else(|| self.add_mapping(theirs));
        self.mappings[index].1.as_deref()
    }

    #[cold]
    fn add_mapping(&mut self, theirs: &Arc<WantedFields>) -> usize {
        let place = |member| theirs.members().iter().position(|known| known == member);
        self.mappings.truncate(MOST_MAPPINGS - 1);
        self.mappings.push((theirs.clone(), self.members.iter().map(place).collect()));
        self.mappings.len() - 1
    }

    #[inline(never)]
    fn scan(&mut self, bytes: &[u8], found: &mut Found) -> bool {
        let (scanner, ids) = self.scanner.get_or_insert_with(|| {
            let mut scanner = Scanner::default();
            let ids =
                self.members.iter().map(|each| scanner.want_unique(&each.name, each.is_exact));
            let ids = ids.collect();
            (scanner, ids)
        });
        let is_text = bytes.is_ascii() || str::from_utf8(bytes).is_ok();
        if !is_text || scanner.scan(bytes).is_err() || !scanner.ambiguous().is_empty() {
            return false;
        }
        for (index, &id) in ids.iter().enumerate() {
            if let Some(value) = scanner.get(bytes, id).map(|value| value.bytes()) {
                let start = (value.as_ptr().addr() - bytes.as_ptr().addr()) as u32;
                found(index, bytes, [start, start + value.len() as u32]);
            }
        }
        true
    }
}
