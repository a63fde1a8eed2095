//! A table that the `sql` command names with flags.

/// A table that comes from flags, and has no declared types.
pub struct GivenTable {
    pub name: String,
    /// Those that its first records have. With none, it may have any.
    pub columns: Vec<String>,
    /// The keys of its source, and of its `timestamps` step if it has one. One that comes again makes a list.
    pub source: Vec<(&'static str, String)>,
    pub times: Vec<(&'static str, String)>,
}

impl GivenTable {
    pub(crate) fn rowtime(&self) -> Option<String> {
        self.times.iter().find(|(key, _)| *key == "field").map(|(_, field)| field.clone())
    }
}
