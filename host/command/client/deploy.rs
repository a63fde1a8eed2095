//! `deploy`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use plimsoll_plan::{Language, References, schema_files};
use plimsoll_runtime::{Duration, read_component, read_job_file, read_local_schema, sha256};
use plimsoll_server::Name;
use plimsoll_server::wire::{Deployment, StoredComponent};
use ureq::http::{Method, StatusCode};

use crate::checkpoint_flags::ResumeFlags;
use crate::client::connection::{Call, Connection, RequestError};
use crate::client::savepoints::Origin;
use crate::client::{ClientFlags, jobs, shadows};
use crate::flag_values::period;
use crate::load::refuse;
use crate::{Status, WRONG_INPUT, fail, watch};

#[derive(Args)]
pub struct Deploy {
    #[arg(value_name = "JOB", value_hint = ValueHint::FilePath)]
    job: PathBuf,
    /// Rebuild and deploy again whenever the job or a guest's source changes
    #[arg(long)]
    watch: bool,
    /// Start from a savepoint: NAME, JOB:NAME, or a folder that `savepoint --out` has made
    #[arg(long, value_name = "SAVEPOINT", value_hint = ValueHint::DirPath, conflicts_with = "fresh")]
    from: Option<PathBuf>,
    /// Go back, state included, if the new version fails or its share of bad records jumps within this time
    #[arg(long, value_name = "DURATION", value_parser = period, conflicts_with_all = ["fresh", "from"])]
    trial: Option<Duration>,
    /// Run it beside the live version, on the same records, and write nothing; see `diff` and `promote`
    #[arg(long, conflicts_with_all = ["fresh", "from", "trial"])]
    shadow: bool,
    /// Say what would be kept, dropped and read again, and change nothing
    #[arg(long, conflicts_with = "shadow")]
    dry_run: bool,
    #[command(flatten)]
    resume: ResumeFlags,
    #[command(flatten)]
    client: ClientFlags,
}

impl Deploy {
    pub fn run(&self) -> Result<(), Status> {
        let host = self.client.connect()?;
        if self.watch {
            // A refusal has been reported, and the next save may mend it.
            return watch::deploy_on_changes(&self.job, || _ = self.once(&host));
        }
        self.once(&host)
    }

    fn once(&self, host: &Connection) -> Result<(), Status> {
        let text = read_job_file(&self.job).map_err(refuse)?;
        let References { name, components, schemas, variables, .. } =
            References::of(&text, Language::of(&self.job, &text), |name| std::env::var(name).ok());
        let name = name
            .unwrap_or_else(|| self.job.file_stem().unwrap_or_default().to_string_lossy().into());
        let name: Name = name
            .parse()
            .map_err(|why| fail(WRONG_INPUT, format!("{why}\n  set `name` in the job file")))?;
        let folder = self.job.parent().unwrap_or(Path::new(""));
        let components = components.into_iter().map(|name| {
            let wasm = read_component(&name, &folder.join(&name));
            wasm.map(|wasm| (name, wasm)).map_err(|problem| fail(WRONG_INPUT, problem))
        });
        let files = components.chain(schemas_in(folder, &schemas).into_iter().map(Ok));
        let components = files.map(|file| {
            let (name, body) = file?;
            upload(host, &name, body).map(|digest| (name, digest))
        });
        let origin = Origin::find(host, self.from.as_deref())?;
        let deployment = Deployment {
            components: components.collect::<Result<BTreeMap<_, _>, Status>>()?,
            job: text,
            file: Some(self.job.to_string_lossy().into()),
            variables,
            folder: Path::new(".")
                .join(folder)
                .canonicalize()
                .ok()
                .map(|folder| folder.to_string_lossy().into()),
            replaces: None,
            drop_state: self.resume.drop_state.clone(),
            reset_watermarks: self.resume.reset_watermarks,
            allow_repeats: self.resume.allow_repeats,
            fresh: self.resume.fresh,
            from: origin.name.clone(),
            from_upload: origin.upload.clone(),
            trial: self.trial.map(|time| time.to_string()),
        };
        let name = name.as_str();
        if self.dry_run {
            let call = Call::new(Method::POST, &["jobs", name, "dry-run"]).with_json(&deployment);
            return shadows::report_dry_run(&self.client, &host.call(&call)?);
        }
        let route = ["jobs", name, "shadow"];
        let call = Call::new(Method::PUT, if self.shadow { &route } else { &route[..2] });
        jobs::confirm(&self.client, &host.call(&call.with_json(&deployment))?)
    }
}

/// The schemas' files and their imports, by path. The host looks in the tenant's root for any other, and reports faults.
fn schemas_in(folder: &Path, schemas: &BTreeSet<String>) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for schema in schemas {
        let _ = schema_files(schema, &mut |path| {
            read_local_schema(folder, path)
                .inspect(|text| _ = files.insert(path.into(), text.clone().into()))
        });
    }
    files
}

/// Uploads a component or a schema, unless the host has it already. Returns its SHA-256.
fn upload(host: &Connection, name: &str, body: Vec<u8>) -> Result<String, Status> {
    let digest = sha256(&body);
    let route = ["components", &digest];
    let stored = match host.try_call(&Call::new(Method::GET, &route)) {
        Err(RequestError::Refused(StatusCode::NOT_FOUND, _)) => {
            host.try_call(&Call { body, ..Call::new(Method::PUT, &route) })
        }
        found => found,
    };
    stored.map(|stored: StoredComponent| stored.sha256).map_err(|mut error| {
        if let RequestError::Refused(StatusCode::PAYLOAD_TOO_LARGE, failure) = &mut error {
            failure.cause = format!("cannot upload `{name}`: {}", failure.cause);
        }
        error.report()
    })
}
