//! Passes each result on its way to a sink to the live job's recorder, or to the shadow's comparison.

use anyhow::Result;
use plimsoll_batch::{Label, Record, RowKind};

use crate::shadow::output::Output;
use crate::shadow::recorder::Recorder;
use crate::shadow::replayer::Replayer;

pub(crate) enum ResultObserver {
    /// In a job that has a shadow.
    Recorder(Recorder),
    /// In that shadow.
    Replayer(Box<Replayer>),
}

impl ResultObserver {
    /// `sink` counts the outputs that are set aside after the sinks.
    pub fn add(
        &mut self,
        sink: usize,
        label: &Label,
        record: &Record,
        kind: RowKind,
    ) -> Result<()> {
        let output = Output::new(label, record, kind);
        match self {
            Self::Recorder(recorder) => recorder.add_result(sink, &output),
            Self::Replayer(replayer) => replayer.add_result(sink, &output)?,
        }
        Ok(())
    }
}
