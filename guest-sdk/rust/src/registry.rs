//! What `export!` builds: for each kind, its interfaces and a way to open it.

// The builders are named after the traits, so that `export!` can call them by those names.
#![allow(non_snake_case)]

use crate::adapters::{
    Aggregating, Evaluating, Extracting, Extras, Mapping, Merging, OneInput, Polling, TwoInputs,
    Windowing,
};
use crate::opened::Opened;
use crate::{
    Aggregate, CoProcess, Config, Extractor, Guest, Map, Merge, Observer, Periodic, Process,
    Punctuated, Result, Scalar, Source, WindowFunction,
};

pub struct Entry {
    /// The kind's own interface comes first.
    pub(crate) interfaces: Vec<&'static str>,
    pub(crate) state_versions: (u32, &'static [u32]),
    pub(crate) open: Box<Open>,
}

type Open = dyn Fn(Config) -> Result<Box<dyn Opened>>;

impl Entry {
    fn new<G: Guest, O: Opened + 'static>(
        interfaces: Vec<&'static str>,
        wrap: impl Fn(G) -> O + 'static,
    ) -> Self {
        Self {
            interfaces,
            state_versions: (G::STATE_VERSION, G::READABLE_VERSIONS),
            open: Box::new(move |config| Ok(Box::new(wrap(G::open(config)?)))),
        }
    }
}

#[derive(Default)]
pub struct Registry {
    pub(crate) entries: Vec<Entry>,
}

impl Registry {
    pub fn add(&mut self, entry: impl Into<Entry>) {
        self.entries.push(entry.into());
    }

    pub fn Extractor<G: Extractor>() -> Extras<G> {
        Extras { observe: None, punctuated: None, periodic: None }
    }

    pub fn Map<G: Map>() -> Entry {
        Entry::new(vec!["mapper"], Mapping::<G>)
    }

    pub fn Process<G: Process>() -> Entry {
        Entry::new(vec!["process", "timer-handler"], OneInput::<G>)
    }

    pub fn CoProcess<G: CoProcess>() -> Entry {
        Entry::new(vec!["process", "timer-handler", "two-input"], TwoInputs::<G>)
    }

    pub fn Aggregate<G: Aggregate>() -> Merging<G> {
        Merging { merge: None }
    }

    pub fn WindowFunction<G: WindowFunction>() -> Entry {
        Entry::new(vec!["window-function"], Windowing::<G>)
    }

    pub fn Source<G: Source>() -> Entry {
        Entry::new(vec!["source"], Polling::<G>)
    }

    pub fn Scalar<G: Scalar>() -> Entry {
        Entry::new(vec!["scalar"], Evaluating::<G>)
    }
}

impl<G: Extractor> Extras<G> {
    pub fn Observer(self) -> Self
    where
        G: Observer,
    {
        Self { observe: Some(G::observe), ..self }
    }

    pub fn Punctuated(self) -> Self
    where
        G: Punctuated,
    {
        Self { punctuated: Some(G::watermark_after), ..self }
    }

    pub fn Periodic(self) -> Self
    where
        G: Periodic,
    {
        Self { periodic: Some(G::watermark), ..self }
    }
}

impl<G: Extractor> From<Extras<G>> for Entry {
    fn from(Extras { observe, punctuated, periodic }: Extras<G>) -> Self {
        let interfaces = [
            Some("extractor"),
            observe.map(|_| "observer"),
            punctuated.map(|_| "punctuated"),
            periodic.map(|_| "periodic"),
        ];
        let wrap = move |guest| Extracting(guest, Extras { observe, punctuated, periodic });
        Self::new(interfaces.into_iter().flatten().collect(), wrap)
    }
}

impl<G: Merge> Merging<G> {
    pub fn Merge(self) -> Self {
        Self { merge: Some(G::merge) }
    }
}

impl<G: Aggregate> From<Merging<G>> for Entry {
    fn from(Merging { merge }: Merging<G>) -> Self {
        let interfaces = std::iter::once("aggregate").chain(merge.map(|_| "merger")).collect();
        Self::new(interfaces, move |guest| Aggregating(guest, Merging { merge }))
    }
}
