//! Finds the objects that a path or a glob names.

use futures_util::TryStreamExt;
use glob::Pattern;
use object_store::{ObjectMeta, ObjectStoreExt};
use plimsoll_plan::{BucketPath, Object, Problem};

use crate::Access;
use crate::bucket::client::BucketClient;
use crate::globs::{GLOBBING, MAX_NAMES, WHOLE_FOLDER, is_no_data};

/// A path with no wildcard names an object, or else a folder.
struct Glob<'a> {
    /// The folder that all its keys are in, with no `/` at its end.
    prefix: &'a str,
    pattern: Pattern,
    /// Whether it names all the data in the folders that `pattern` matches.
    is_whole_folder: bool,
    is_literal: bool,
}

impl<'a> Glob<'a> {
    fn new(path: &'a BucketPath) -> Result<Self, Problem> {
        let whole = path.key.strip_suffix(WHOLE_FOLDER).or(path.key.strip_suffix('/'));
        let whole = whole.or(matches!(&*path.key, "" | "**").then_some(""));
        let text = whole.unwrap_or(&path.key);
        let pattern = Pattern::new(text).map_err(|error| {
            Problem::new(
                format!("`{path}` is not a valid glob: {}", error.msg),
                "use `*`, `?`, `[a-z]` and `**/`",
            )
        })?;
        let wildcard = text.find(['*', '?', '[']);
        let prefix = wildcard.map_or(text, |first| &text[..text[..first].rfind('/').unwrap_or(0)]);
        let is_literal = wildcard.is_none() && whole.is_none();
        Ok(Self { prefix, pattern, is_whole_folder: whole.is_some() || is_literal, is_literal })
    }

    fn matches(&self, key: &str) -> bool {
        let names = |key: &str| self.pattern.matches_with(key, GLOBBING);
        if !self.is_whole_folder {
            return names(key);
        }
        let mut rest = key;
        while !rest.is_empty() {
            let (folder, name) = rest.rsplit_once('/').unwrap_or(("", rest));
            if is_no_data(name) {
                return false;
            }
            if names(folder) {
                return true;
            }
            rest = folder;
        }
        false
    }
}

/// With the empty objects, of which some only stand for folders.
pub fn list(client: &BucketClient, path: &BucketPath) -> Result<Vec<Object>, Problem> {
    let (glob, store) = (Glob::new(path)?, &client.store);
    let object = |found: ObjectMeta| Object {
        path: BucketPath { bucket: path.bucket.clone(), key: found.location.into() },
        pattern: path.key.clone(),
        length: found.size,
        etag: found.e_tag,
        modified: found.last_modified.timestamp_millis(),
    };
    if glob.is_literal {
        match client.request("read", &path.key, async |key| store.head(key).await) {
            Ok(found) if found.size > 0 => return Ok(vec![object(found)]),
            Err(failure) if !failure.is_change => return Err(failure.into()),
            _ => {}
        }
    }
    let listed = client.request("list", glob.prefix, async |prefix| {
        let (mut all, mut names, mut objects) = (store.list(Some(prefix)), 0, Vec::new());
        while let Some(found) = all.try_next().await? {
            names += 1;
            if names > MAX_NAMES {
                return Ok(None);
            }
            objects.extend(glob.matches(found.location.as_ref()).then(|| object(found)));
        }
        Ok(Some(objects))
    });
    listed?.ok_or_else(|| {
        Problem::new(
            format!("`{path}` looks at more than {MAX_NAMES} objects"),
            "name the folders that the objects are in",
        )
    })
}

/// The objects with any bytes that `paths` name, which are all in one bucket. Each path must name some object.
pub fn find_objects(paths: &[BucketPath], access: &Access) -> Result<Vec<Object>, Problem> {
    let Some(first) = paths.first() else { return Ok(Vec::new()) };
    let (client, mut objects) = (BucketClient::probing(first, access)?, Vec::new());
    for path in paths {
        let found = list(&client, path)?;
        if found.iter().all(|object| object.length == 0) {
            let cause = format!("no object with any bytes matches `{path}`");
            return Err(Problem::new(
                cause,
                "check the path; `*` stops at a `/`, and `**/` does not",
            ));
        }
        objects.extend(found.into_iter().filter(|object| object.length > 0));
    }
    Ok(objects)
}

/// There may be no object yet.
pub fn probe_followed(paths: &[BucketPath], access: &Access) -> Result<(), Problem> {
    let Some(first) = paths.first() else { return Ok(()) };
    let client = BucketClient::probing(first, access)?;
    paths.iter().try_for_each(|path| {
        let listed = client.request("list", Glob::new(path)?.prefix, async |prefix| {
            client.store.list(Some(prefix)).try_next().await.map(drop)
        });
        Ok(listed?)
    })
}

/// Whether a source that follows `path` would read an object with this key.
pub fn would_follow(path: &BucketPath, key: &str) -> Result<bool, Problem> {
    Ok(Glob::new(path)?.matches(key) || path.key == key)
}
