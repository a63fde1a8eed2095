//! The fields that a step reads, and their columns for some records.

use std::sync::Arc;

use foldhash::HashMap;
use plimsoll_json::SyntaxError;

use crate::column::Column;
use crate::types::Type;

/// A field of the records, and how a step reads it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Wanted {
    /// The objects that lead to it, which are there because an earlier step has wrapped the record.
    pub within: Vec<String>,
    /// As a job file would name it, so it may have dots. `None` is the whole object.
    pub name: Option<String>,
    /// Whether a field in another letter case is not it.
    pub is_exact: bool,
    /// `None` keeps the values as they are spelt.
    pub ty: Option<Type>,
}

impl Wanted {
    /// A field that a job file names.
    pub fn named(name: &str, ty: Option<Type>) -> Self {
        Self { within: Vec::new(), name: Some(name.into()), is_exact: false, ty }
    }
}

/// A member of the records that a guest reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub name: String,
    /// Whether a member in another letter case is not it.
    pub is_exact: bool,
}

/// A list of fields with no repeats. A [`Frame`] has a column for each.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WantedFields {
    list: Vec<Wanted>,
    indices: HashMap<Wanted, usize>,
    members: Vec<Member>,
}

impl WantedFields {
    /// Returns the index of its column.
    pub fn add(&mut self, wanted: Wanted) -> usize {
        *self.indices.entry(wanted).or_insert_with_key(|wanted| {
            self.list.push(wanted.clone());
            self.list.len() - 1
        })
    }

    pub fn add_all(&mut self, other: &Self) {
        other.list.iter().for_each(|wanted| _ = self.add(wanted.clone()));
        self.add_members(&other.members);
    }

    pub fn add_members(&mut self, members: &[Member]) {
        for member in members {
            if !self.members.contains(member) {
                self.members.push(member.clone());
            }
        }
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    pub fn index_of(&self, wanted: &Wanted) -> Option<usize> {
        self.indices.get(wanted).copied()
    }

    pub fn list(&self) -> &[Wanted] {
        &self.list
    }
}

/// The wanted fields of some records.
#[derive(Clone, Default)]
pub struct Frame {
    pub fields: Arc<WantedFields>,
    /// A column is typed if all its values could be read as the wanted type. Otherwise it is left as JSON, so
    /// that only a record which really uses such a value is bad.
    pub columns: Vec<Arc<Column>>,
    /// For each field, whether any record that was decoded with these has it.
    pub is_present: Vec<bool>,
    /// The rows that are no JSON objects, in order. All their fields are missing.
    pub malformed: Vec<(u32, SyntaxError)>,
    /// For each member that guests read, its span in each record. Empty if no record has it.
    pub(crate) members: Vec<Vec<[u32; 2]>>,
    /// The rows whose members parsers could disagree about, in order.
    pub(crate) irregular: Vec<u32>,
}

impl Frame {
    pub fn size(&self) -> usize {
        let spans = self.members.iter().map(|spans| size_of_val(&spans[..]));
        self.columns.iter().map(|column| column.size()).chain(spans).sum()
    }
}
