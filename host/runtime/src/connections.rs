//! Probes a job's servers, opens a run's lookups and bucket clients, and drops unused replication slots.

use std::collections::BTreeSet;
use std::sync::Arc;

use plimsoll_connectors::bucket::{self, BucketClient, ObjectFile};
use plimsoll_connectors::input;
use plimsoll_connectors::lookup::{self, Lookup, Quotas};
use plimsoll_connectors::postgres::{self, Slot};
use plimsoll_connectors::{Access, Outage, Patience, kafka, probe_endpoint, registry};
use plimsoll_plan::{
    Database, Feed, Kind, Object, Plan, PostgresSource, Problem, SchemaUse, Sink, Source, Step,
    Target,
};

use crate::{Job, Options};

/// One run's connections to servers. `lookups`, `slots` and `buckets` are indexed by step.
pub(crate) struct Connections {
    pub lookups: Vec<Option<Arc<Lookup>>>,
    pub slots: Vec<Option<Arc<Slot>>>,
    /// For sources that read objects once.
    pub buckets: Vec<Option<ObjectSource>>,
    /// One for each step, followed by one for each sink.
    pub access: Vec<Access>,
}

pub(crate) struct ObjectSource {
    client: Arc<BucketClient>,
    objects: usize,
}

impl ObjectSource {
    /// `None` for a step of another kind.
    fn open(plan: &Plan, step: usize, access: &Access) -> Result<Option<Self>, Problem> {
        let Kind::Source(Source::Bytes(decoding)) = &plan.steps[step].kind else { return Ok(None) };
        let objects = plan.partitions.iter().filter_map(|partition| match &partition.feed {
            Feed::Object(object) if partition.source == step => Some(object),
            _ => None,
        });
        let objects: Vec<_> = objects.collect();
        let Some(first) = objects.first() else { return Ok(None) };
        let this = Self {
            client: BucketClient::open(&first.path, access.clone())?.into(),
            objects: objects.len(),
        };
        let files: Vec<_> = objects.into_iter().map(|object| this.file(object)).collect();
        input::survey_objects(&files, decoding, plan.limits.record);
        Ok(Some(this))
    }

    pub fn file(&self, object: &Arc<Object>) -> ObjectFile {
        ObjectFile::new(self.client.clone(), object.clone(), self.objects)
    }
}

fn of(owner: String) -> impl Fn(Problem) -> Problem {
    move |problem| Problem { cause: format!("{owner}: {}", problem.cause), ..problem }
}

/// For each step, its source and its slot if it reads a table's changes.
fn slots<'p>(
    plan: &'p Plan,
    identity: &str,
    are_temporary: bool,
) -> impl Iterator<Item = Option<(&'p PostgresSource, Slot)>> {
    plan.steps.iter().map(move |step| {
        let Kind::Source(Source::Postgres(source, _)) = &step.kind else { return None };
        Some((
            &**source,
            Slot::new(source.replication.as_ref()?, identity, &step.name, are_temporary),
        ))
    })
}

impl Job {
    pub(crate) fn access(&self, patience: &Patience, outage: Arc<Outage>) -> Access {
        let (network, root) = (self.network.clone(), self.root.clone());
        Access { network, root, patience: patience.clone(), outage }
    }

    /// Tries each database, HTTP server, registry, and bucket that is followed or written. It changes nothing.
    pub fn probe(&self, patience: &Patience) -> Result<(), Problem> {
        let access = &self.access(patience, Arc::default());
        let mut taken = BTreeSet::new();
        for (source, slot) in slots(&self.plan, "", false).flatten() {
            let Database { host, port, .. } = &source.table.database;
            if !taken.insert((host, port, slot.name.clone())) {
                let cause = format!("two sources have the slot `{}`", slot.name);
                return Err(Problem::new(cause, "give each a slot of its own, or name none"));
            }
        }
        for step in &self.plan.steps {
            match &step.kind {
                Kind::Source(Source::Postgres(source, _)) => postgres::probe_source(source, access)
                    .map_err(of(format!("source `{}`", step.name)))?,
                Kind::Source(Source::Kafka(source)) => {
                    let probe = |own| registry::probe(own, SchemaUse::Reading, access);
                    source
                        .serializations
                        .iter()
                        .try_for_each(probe)
                        .map_err(of(format!("source `{}`", step.name)))?
                }
                Kind::Lookup(planned) => {
                    lookup::probe(planned, access).map_err(of(format!("step `{}`", step.name)))?
                }
                Kind::Source(Source::FollowedObjects(objects, _)) => {
                    bucket::probe_followed(&objects.paths, access)
                        .map_err(of(format!("source `{}`", step.name)))?
                }
                _ => {}
            }
        }
        self.plan.sinks.iter().try_for_each(|sink| {
            let probed = match &sink.target {
                Target::Postgres(table) => postgres::probe_sink(table, access),
                Target::Bucket { path, .. } => BucketClient::probe_writing(path, access),
                Target::Kafka(kafka) => kafka
                    .serializations
                    .iter()
                    .try_for_each(|own| registry::probe(own, SchemaUse::Writing, access)),
                Target::Webhook(webhook) => probe_endpoint(&webhook.endpoint, access),
                _ => Ok(()),
            };
            probed.map_err(of(format!("sink `{}`", sink.name)))
        })
    }

    /// Tries each Kafka topic. With `may_create`, brokers that create topics on demand create those of sinks. A run needs
    /// no such probe, as it opens its topics anyway.
    pub fn probe_topics(&self, may_create: bool, patience: &Patience) -> Result<(), Problem> {
        for step in &self.plan.steps {
            if let Kind::Source(Source::Kafka(source)) = &step.kind {
                kafka::probe(&source.topic, false, patience)
                    .map_err(of(format!("source `{}`", step.name)))?;
            }
        }
        self.plan.sinks.iter().try_for_each(|sink| match &sink.target {
            Target::Kafka(own) => kafka::probe(&own.topic, may_create, patience)
                .map_err(of(format!("sink `{}`", sink.name))),
            _ => Ok(()),
        })
    }

    pub(crate) fn check_slot_is_free(
        &self,
        step: &Step,
        source: &PostgresSource,
        slot: &str,
        patience: &Patience,
    ) -> Result<(), Problem> {
        postgres::check_slot_is_free(source, slot, &self.access(patience, Arc::default()))
            .map_err(of(format!("source `{}`", step.name)))
    }

    /// Drops the job's replication slots, except those that `successor` uses too.
    pub(crate) fn drop_slots(
        &self,
        identity: &str,
        successor: Option<&Plan>,
        patience: &Patience,
    ) -> Vec<Problem> {
        let kept: Vec<_> =
            successor.into_iter().flat_map(|plan| slots(plan, identity, false).flatten()).collect();
        let is_kept = |source: &PostgresSource, slot: &Slot| {
            let database = &source.table.database.name;
            kept.iter()
                .any(|(other, own)| own.name == slot.name && other.table.database.name == *database)
        };
        let access = self.access(patience, Arc::default());
        let unused = slots(&self.plan, identity, false)
            .flatten()
            .filter(|(source, slot)| !is_kept(source, slot));
        unused
            .filter_map(|(source, slot)| postgres::drop_slot(source, &slot, &access).err())
            .collect()
    }
}

impl Connections {
    pub fn open(
        job: &Job,
        options: &Options,
        patience: &Patience,
        identity: &str,
        stores_checkpoints: bool,
    ) -> Result<Self, Problem> {
        let plan = &job.plan;
        let outage = |index| {
            options.monitor.as_ref().map(|monitor| monitor.outage(index)).unwrap_or_default()
        };
        let access: Vec<_> = (0..plan.steps.len() + plan.sinks.len())
            .map(|index| job.access(patience, outage(index)))
            .collect();
        let lookups = plan.steps.iter().zip(&access).map(|(step, access)| {
            let Kind::Lookup(planned) = &step.kind else { return Ok(None) };
            let (mut access, control) = (access.clone(), options.control.clone());
            // A lookup that is given up for a stop is then no failure of the job's.
            access.patience.is_stopping = Arc::new(move || control.abandons_call());
            let resources = options.hosting.as_ref().map(|hosting| &hosting.resources);
            let quotas = Quotas {
                memory: resources.map(|own| own.memory.clone()).unwrap_or_default(),
                descriptors: resources.map(|own| own.state_files.clone()).unwrap_or_default(),
                max_record: plan.limits.record,
            };
            let _permit = resources.map(|own| own.cpu.take_seat());
            let lookup = Lookup::open(planned, access, quotas)
                .map_err(of(format!("step `{}`", step.name)))?;
            Ok(Some(Arc::new(lookup)))
        });
        let lookups = lookups.collect::<Result<_, Problem>>()?;
        let slots = slots(plan, identity, !stores_checkpoints)
            .map(|each| each.map(|(_, slot)| slot.into()));
        let buckets = plan.steps.iter().enumerate().map(|(index, step)| {
            ObjectSource::open(plan, index, &access[index])
                .map_err(of(format!("source `{}`", step.name)))
        });
        let buckets = buckets.collect::<Result<_, _>>()?;
        Ok(Self { lookups, buckets, slots: slots.collect(), access })
    }

    pub fn of_sink(&self, plan: &Plan, sink: &Sink) -> &Access {
        let place = plan.sinks.iter().take_while(|other| other.name != sink.name).count();
        &self.access[plan.steps.len() + place]
    }
}
