//! What a job file needs from the machine that it was written on, if it is to run on another.

use std::collections::{BTreeMap, BTreeSet};

use toml::de::{DeTable, DeValue};

use crate::job_file::section::substitute;
use crate::schema_files::is_inline;
use crate::{LIBRARY_PREFIX, Language, SECRET_PREFIX};

const SCHEMA_OPTIONS: [&str; 3] = ["avro.schema", "avro-confluent.schema", "protobuf.schema"];

type Variable<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Default)]
pub struct References {
    pub name: Option<String>,
    /// As the job file names them: those in files, and those in a host's library.
    pub components: BTreeSet<String>,
    pub library: BTreeSet<String>,
    /// The paths of schemas, without the files that those import.
    pub schemas: BTreeSet<String>,
    /// The variables that the job file names and that are set, with their values.
    pub variables: BTreeMap<String, String>,
    /// The `NAME` of each `${secret:NAME}`.
    pub secrets: BTreeSet<String>,
}

impl References {
    /// It finds what it can in a file that has faults, and reports none.
    pub fn of(text: &str, language: Language, variable: impl Fn(&str) -> Option<String>) -> Self {
        let mut this = match language {
            Language::Toml => Self::of_toml(text, &variable),
            Language::Sql => Self::of_sql(text, &variable),
        };
        this.library =
            this.components.extract_if(.., |name| name.starts_with(LIBRARY_PREFIX)).collect();
        this
    }

    /// `text` with its variables filled in, which are noted.
    fn fill(&mut self, text: &str, variable: Variable) -> Option<String> {
        let _ = substitute(text, &mut |name| {
            match name.strip_prefix(SECRET_PREFIX) {
                Some(secret) => _ = self.secrets.insert(secret.into()),
                None => self.variables.extend(variable(name).map(|value| (name.into(), value))),
            }
            Some(String::new())
        });
        substitute(text, &mut |name| variable(name)).ok()
    }

    fn of_sql(text: &str, variable: Variable) -> Self {
        let mut this = Self::default();
        for (key, value) in crate::sql::setting_texts(text) {
            let value = this.fill(&value, variable);
            match &*key {
                "component" => this.components.extend(value),
                _ if SCHEMA_OPTIONS.iter().any(|own| key.ends_with(own)) => {
                    this.schemas.extend(value.filter(|own| !is_inline(own)))
                }
                "pipeline.name" => this.name = value,
                _ => {}
            }
        }
        this
    }

    fn of_toml(text: &str, variable: Variable) -> Self {
        let document = DeTable::parse_recoverable(text).0.into_inner();
        let filled = |table: &DeTable, key: &str| {
            substitute(table.get(key)?.get_ref().as_str()?, &mut |name| variable(name)).ok()
        };
        let groups = ["sources", "operators", "functions"]
            .map(|group| document.get(group)?.get_ref().as_table());
        let steps = groups.into_iter().flatten().flat_map(DeTable::values);
        let steps = steps.filter_map(|step| step.get_ref().as_table());
        let with_triggers = steps.flat_map(|step| {
            [Some(step), step.get("trigger").and_then(|trigger| trigger.get_ref().as_table())]
        });
        let components = with_triggers.flatten().filter_map(|table| filled(table, "component"));
        let mut this = Self {
            name: filled(&document, "name"),
            components: components.collect(),
            ..Self::default()
        };
        let ends = ["sources", "sinks"].map(|group| document.get(group)?.get_ref().as_table());
        let ends = ends.into_iter().flatten().flat_map(DeTable::values);
        for schema in ends
            .flat_map(|end| ["schema", "key_schema"].map(|key| end.get_ref().get(key)))
            .flatten()
        {
            let list =
                schema.get_ref().as_array().map_or(std::slice::from_ref(schema), |list| list);
            for text in list.iter().filter_map(|each| each.get_ref().as_str()) {
                let path = this.fill(text, variable).filter(|own| !is_inline(own));
                this.schemas.extend(path);
            }
        }
        let mut values: Vec<_> = document.values().collect();
        while let Some(value) = values.pop() {
            match value.get_ref() {
                DeValue::Table(table) => values.extend(table.values()),
                DeValue::Array(items) => values.extend(items.iter()),
                DeValue::String(text) => drop(this.fill(text, variable)),
                _ => {}
            }
        }
        this
    }
}
