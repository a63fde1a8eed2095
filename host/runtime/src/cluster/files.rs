//! State files for a process that cannot reach the checkpoint store itself. They go through the first process.

use std::fs;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use plimsoll_connectors::store::{Contents, Objects, StoreError};
use serde_bytes::ByteBuf;

use crate::cluster::messages::{Answer, FileRequest, Request};
use crate::cluster::requests::Requests;
use crate::state::StateResources;

const SENT_AT_ONCE: u64 = 4 << 20;

pub(crate) struct RelayedObjects(pub Arc<Requests>);

impl RelayedObjects {
    fn ask(&self, request: FileRequest) -> Result<Vec<ByteBuf>, StoreError> {
        self.0.ask(Request::File(request)).map_err(StoreError::Relayed)
    }
}

impl Objects for RelayedObjects {
    fn put(&self, name: &str, length: u64, contents: Contents) -> Result<(), StoreError> {
        let mut reader = contents();
        for offset in (0..length).step_by(SENT_AT_ONCE as usize) {
            let mut bytes = ByteBuf::from(vec![0; SENT_AT_ONCE.min(length - offset) as usize]);
            reader.read_exact(&mut bytes).map_err(StoreError::Source)?;
            self.ask(FileRequest::Write { name: name.into(), length, offset, bytes })?;
        }
        Ok(())
    }

    fn length(&self, _: &str) -> Result<Option<u64>, StoreError> {
        Err(StoreError::Relayed("only process 0 checks a checkpoint".into()))
    }

    fn read_parts(&self, name: &str, parts: &[Range<u64>]) -> Result<Vec<Vec<u8>>, StoreError> {
        let parts = self.ask(FileRequest::Read { name: name.into(), parts: parts.into() })?;
        Ok(parts.into_iter().map(ByteBuf::into_vec).collect())
    }

    fn discard(&self, name: &str) -> Result<(), StoreError> {
        self.ask(FileRequest::Discard(name.into())).map(drop)
    }
}

/// The first process's end, for one of the others.
#[derive(Default)]
pub(super) struct FileServer {
    /// The files that have come in part, with their names.
    arriving: Vec<(String, fs::File)>,
}

/// Reads a file from its start.
struct FromStart<'a>(&'a fs::File, bool);

impl Read for FromStart<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !std::mem::replace(&mut self.1, true) {
            self.0.rewind()?;
        }
        self.0.read(buffer)
    }
}

impl FileServer {
    pub fn answer(&mut self, request: FileRequest, state: &StateResources) -> Answer {
        self.handle(request, state).map_err(|error| error.to_string())
    }

    fn handle(
        &mut self,
        request: FileRequest,
        state: &StateResources,
    ) -> anyhow::Result<Vec<ByteBuf>> {
        let objects =
            &state.files().ok_or_else(|| anyhow::anyhow!("it keeps no checkpoints"))?.objects;
        match request {
            FileRequest::Read { name, parts } => {
                return Ok(objects
                    .read_parts(&name, &parts)?
                    .into_iter()
                    .map(ByteBuf::from)
                    .collect());
            }
            FileRequest::Discard(name) => objects.discard(&name)?,
            FileRequest::Write { name, length, offset, bytes } => {
                let begun = self.arriving.extract_if(.., |(other, _)| *other == name).next();
                let file =
                    begun.map_or_else(|| state.folder().create_unnamed(), |(_, file)| Ok(file))?;
                file.write_all_at(&bytes, offset)
                    .map_err(|error| state.folder().cannot_write(&error))?;
                match offset + (bytes.len() as u64) < length {
                    true => self.arriving.push((name, file)),
                    false => objects.put(&name, length, &|| Box::new(FromStart(&file, false)))?,
                }
            }
        }
        Ok(Vec::new())
    }
}
