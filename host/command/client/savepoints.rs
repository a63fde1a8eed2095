//! `savepoint` and `savepoints`, and the savepoint of `deploy --from`.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use indicatif::HumanBytes;
use plimsoll_plan::Location;
use plimsoll_runtime::{Savepoint, harmless};
use plimsoll_server::wire::{SavepointFile, SavepointFiles, SavepointInfo, SavepointList};
use plimsoll_server::{Name, SAVEPOINT_PIECE};
use tracing::info;
use ureq::http::{Method, StatusCode};

use crate::client::connection::{Call, Connection, RequestError};
use crate::client::show::table;
use crate::client::{ClientFlags, JobFlags};
use crate::report::counted;
use crate::{FAILED, Status, WRONG_INPUT, fail, print, print_json};

#[derive(Args)]
pub struct SavepointCommand {
    #[command(flatten)]
    job: JobFlags,
    /// The savepoint's name
    savepoint: Name,
    /// Also copy it into this new folder; a savepoint that has the name already is copied as it is
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out: Option<PathBuf>,
    /// Delete the savepoint
    #[arg(long, conflicts_with = "out")]
    delete: bool,
}

impl SavepointCommand {
    pub fn run(&self) -> Result<(), Status> {
        let Self { job: JobFlags { name: job, client }, savepoint: name, out, delete } = self;
        let (host, route) =
            (client.connect()?, ["jobs", job.as_str(), "savepoints", name.as_str()]);
        if *delete {
            host.call::<()>(&Call::new(Method::DELETE, &route))?;
            if client.json {
                return print_json(
                    &serde_json::json!({"job": job, "name": name, "state": "deleted"}),
                );
            }
            info!("{job}: savepoint `{name}` is deleted");
            return Ok(());
        }
        let out =
            out.as_deref().map(|out| new_folder(out).map(|folder| (out, folder))).transpose()?;
        let known =
            out.as_ref().map(|_| host.try_call::<SavepointFiles>(&Call::new(Method::GET, &route)));
        let savepoint = match known {
            Some(Ok(SavepointFiles { savepoint, .. })) => {
                SavepointInfo { notes: vec!["it was there already".into()], ..savepoint }
            }
            None | Some(Err(RequestError::Refused(StatusCode::NOT_FOUND, _))) => {
                host.call(&Call::new(Method::PUT, &route))?
            }
            Some(Err(error)) => return Err(error.report()),
        };
        if !client.json {
            let checkpoint = &savepoint.checkpoint;
            info!(
                "{job}: savepoint `{name}`, taken at {} ({})",
                harmless(&checkpoint.taken_at),
                HumanBytes(checkpoint.bytes)
            );
            savepoint.notes.iter().for_each(|note| info!("  {}", harmless(note)));
        }
        if let Some((out, folder)) = out {
            export(&host, &route, folder.path())?;
            // Only a whole savepoint gets the name.
            fs::rename(folder.path(), out).map_err(|error| cannot_write(out, &error))?;
            drop(folder.keep());
            if !client.json {
                info!("  exported to {}", out.display());
            }
        }
        if client.json { print_json(&savepoint) } else { Ok(()) }
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> Status {
    fail(
        FAILED,
        format!("cannot write to {}: {error}\n  name another folder with --out", path.display()),
    )
}

/// A hidden folder beside `out`. It holds the job's records, so only its owner can enter it.
fn new_folder(out: &Path) -> Result<tempfile::TempDir, Status> {
    if out.exists() && !out.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(fail(
            WRONG_INPUT,
            format!("{} is there already\n  name a new or an empty folder", out.display()),
        ));
    }
    let beside = Path::new(".").join(out.parent().unwrap_or(Path::new("")));
    let mut builder = tempfile::Builder::new();
    builder.prefix(".savepoint-").permissions(PermissionsExt::from_mode(0o700));
    fs::create_dir_all(&beside)
        .and_then(|()| builder.tempdir_in(&beside))
        .map_err(|error| cannot_write(out, &error))
}

fn export(host: &Connection, route: &[&str], folder: &Path) -> Result<(), Status> {
    let damaged = |why: &dyn std::fmt::Display| {
        fail(FAILED, format!("the export is not whole: {}", harmless(&why.to_string())))
    };
    let SavepointFiles { files, .. } = host.call(&Call::new(Method::GET, route))?;
    for SavepointFile { name, bytes } in files {
        if !Savepoint::is_file_name(&name) {
            return Err(damaged(&"the host names a file that no savepoint has"));
        }
        let (path, route, mut offset) = (folder.join(&name), [route, &[&name]].concat(), 0);
        let unwritable = |error| cannot_write(&path, &error);
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path)
            .map_err(unwritable)?;
        while offset < bytes {
            let piece = host.fetch(&Call {
                query: vec![("offset", offset.to_string())],
                ..Call::new(Method::GET, &route)
            })?;
            if piece.is_empty() {
                return Err(damaged(&format!("{name} is cut short")));
            }
            file.write_all(&piece).map_err(unwritable)?;
            offset += piece.len() as u64;
        }
        file.sync_data().map_err(unwritable)?;
    }
    Savepoint::open(&Location::Folder(folder.into()))
        .and_then(|own| own.verify(&[]))
        .map_err(|why| damaged(&why))
}

pub fn list(job: Option<&Name>, client: &ClientFlags) -> Result<(), Status> {
    let route = job.map_or(vec!["savepoints"], |job| vec!["jobs", job.as_str(), "savepoints"]);
    let list: SavepointList = client.connect()?.call(&Call::new(Method::GET, &route))?;
    if client.json {
        return print_json(&list);
    }
    let row = |SavepointInfo { job, name, checkpoint, .. }: &SavepointInfo| {
        let version = checkpoint.version.map(|version| version.to_string()).unwrap_or_default();
        vec![
            job.to_string(),
            name.to_string(),
            checkpoint.taken_at.clone(),
            version,
            HumanBytes(checkpoint.bytes).to_string(),
        ]
    };
    match list.savepoints.is_empty() {
        true => info!("There are no savepoints. `plimsoll savepoint JOB NAME` takes one."),
        false => print(
            table(
                &["job", "savepoint", "taken", "version", "size"],
                list.savepoints.iter().map(row),
            )
            .as_bytes(),
        )?,
    }
    if let Some(oldest) = list.checkpoints.first() {
        info!(
            "It has {}, from {} on.",
            counted(list.checkpoints.len(), "checkpoint"),
            harmless(&oldest.taken_at)
        );
    }
    Ok(())
}

/// What `deploy --from` names. An upload that the deploy has not taken is deleted with this.
pub struct Origin<'h> {
    host: &'h Connection,
    pub name: Option<String>,
    pub upload: Option<Name>,
}

impl<'h> Origin<'h> {
    /// Uploads it if it is a folder.
    pub fn find(host: &'h Connection, from: Option<&Path>) -> Result<Self, Status> {
        let mut this = Self { host, name: None, upload: None };
        let Some(from) = from else { return Ok(this) };
        let name = from
            .to_str()
            .filter(|text| text.splitn(2, ':').all(|part| part.parse::<Name>().is_ok()));
        if name.is_some() && Savepoint::numbers_in(from).is_empty() {
            this.name = name.map(String::from);
            return Ok(this);
        }
        let unusable = |why: &dyn std::fmt::Display| {
            let remedy = "name a savepoint, or a folder that `savepoint --out` has made";
            fail(
                WRONG_INPUT,
                format!(
                    "cannot start from {}: {}\n  {remedy}",
                    from.display(),
                    harmless(&why.to_string())
                ),
            )
        };
        let savepoint =
            Savepoint::open(&Location::Folder(from.into())).map_err(|why| unusable(&why))?;
        let id = format!("{:016x}", RandomState::new().hash_one(0));
        this.upload = id.parse().ok();
        let folder = if from.is_file() { from.with_file_name("") } else { from.into() };
        for (name, _) in savepoint.files() {
            let unreadable = |error| unusable(&format!("{name}: {error}"));
            let (mut file, mut offset) = (File::open(folder.join(&name)).map_err(unreadable)?, 0);
            loop {
                let mut body = Vec::new();
                let length = Read::by_ref(&mut file)
                    .take(SAVEPOINT_PIECE.0 as u64)
                    .read_to_end(&mut body)
                    .map_err(unreadable)?;
                let query = vec![("offset", offset.to_string())];
                host.call::<()>(&Call {
                    query,
                    body,
                    ..Call::new(Method::PUT, &["uploads", &id, &name])
                })?;
                offset += length;
                if length < SAVEPOINT_PIECE.0 {
                    break;
                }
            }
        }
        Ok(this)
    }
}

impl Drop for Origin<'_> {
    fn drop(&mut self) {
        if let Some(id) = &self.upload {
            let _ = self.host.attempt::<()>(&Call::new(Method::DELETE, &["uploads", id.as_str()]));
        }
    }
}
