//! Plans, and the job files that they are read from.
//!
//! A [`Plan`] has been checked. What runs it never looks at TOML and never checks again.

mod bucket;
mod decoding;
mod edit;
mod explain;
mod fault;
mod given_table;
mod guest;
mod hosted_names;
mod http;
mod input;
mod job_file;
mod kafka;
mod key;
mod language;
mod limits;
mod lookup;
mod names;
mod partition_registry;
mod plan;
mod postgres;
mod quantity;
mod relational;
mod schema;
mod schema_files;
mod serialization;
mod shape;
mod sink;
mod source;
mod sql;

pub use bucket::{Bucket, BucketPath, Cloud, Credentials, Object};
pub use decoding::{
    ColumnType, ColumnTypes, Decimal, Decoding, Format, NestedCells, Uses, extension,
};
pub use edit::AggregateEdit;
pub use explain::explain;
pub use fault::{Fault, Problem, render, suggest};
pub use given_table::GivenTable;
pub use guest::{FunctionName, Guest, Role};
pub use hosted_names::{LIBRARY_PREFIX, SECRET_PREFIX, environment_name};
pub use http::{Endpoint, Webhook};
pub use input::Input;
pub use job_file::{
    MAX_JOB_FILE_BYTES, MAX_PARALLELISM, MAX_PARTITIONS, References, Surroundings, load, load_query,
};
pub use kafka::{Bound, Delivery, KafkaSink, KafkaSource, Topic};
pub use key::{Key, KeyPart};
pub use language::{Language, table_option_for};
pub use limits::Limits;
pub use lookup::{Lookup, LookupTable, Matches};
pub use names::is_name;
pub use partition_registry::PartitionRegistry;
pub use plan::*;
pub use postgres::*;
pub use quantity::{Size, parse_duration, parse_size};
pub use schema::schema;
pub use schema_files::{
    MAX_SCHEMA_FILE, MAX_SCHEMA_FILES, proto_imports, proto_nesting, schema_files,
};
pub use serialization::*;
pub use shape::{Computation, Shape, Windows};
pub use sink::*;
pub use source::*;
