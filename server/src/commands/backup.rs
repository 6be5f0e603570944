//! The commands `backup`, `verify` and `restore`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use rookery_archive::store::StoreLocation;
use rookery_backup::{DamagedFiles, Identities, Recipients};
use rookery_common::error::{Error, Result};
use rookery_operations::restore::{self, RestoreReport};
use rookery_protocol::Code;
use rookery_protocol::text::pluralize;
use serde::Serialize;

use super::storage::Location;
use super::{down, print};

#[derive(Args)]
pub struct Backup {
    /// A folder, or s3://BUCKET/PREFIX
    place: StoreLocation,
    /// Afterwards keep only this many snapshots, and delete what only older ones held
    #[arg(long, value_name = "N")]
    keep: Option<NonZeroUsize>,
    /// Encrypt it to this age public key; repeat for more keys
    #[arg(long, value_name = "RECIPIENT")]
    encrypt_to: Vec<String>,
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Verify {
    /// A folder, or s3://BUCKET/PREFIX
    place: StoreLocation,
    /// The name that `backup` printed [default: the latest]
    #[arg(long, value_name = "NAME")]
    snapshot: Option<String>,
    /// The file with the age secret key of an encrypted backup
    #[arg(long, value_name = "FILE")]
    identity: Vec<PathBuf>,
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Restore {
    #[command(flatten)]
    from: Verify,
    /// The former object store, which has the erasures and the changes of access since the snapshot
    #[arg(long, value_name = "PLACE")]
    erasures_from: Option<StoreLocation>,
    /// Take over the former object store. What is newer than the snapshot is deleted from it.
    #[arg(long)]
    reuse_objects: bool,
    /// Go on without the objects that the backup has lost
    #[arg(long)]
    despite_damage: bool,
}

impl Backup {
    pub async fn run(self, location: &Location) -> Result<()> {
        let request = rookery_backup::Backup {
            recipients: Recipients::parse(&self.encrypt_to)?,
            archive: location.store()?,
            destination: self.place.create()?,
            keep: self.keep,
        };
        let made = location.with_database(async |options| request.run(options).await).await?;
        let text = format!(
            "Made the snapshot {} in {}: {}, {} of them new.",
            made.snapshot,
            self.place,
            pluralize(made.objects, "object"),
            made.copied
        );
        report(self.json, &made, &text)?;
        refuse_damage(&made.damaged, "the object store", "copy them from an earlier backup")
    }
}

impl Verify {
    pub async fn run(self) -> Result<()> {
        let identities = Identities::read(&self.identity)?;
        let checked =
            rookery_backup::verify(self.place.open()?, identities, self.snapshot.as_deref())
                .await?;
        let text = format!(
            "Read the snapshot {}: the database and {}. The backup has: {}.",
            checked.snapshot,
            pluralize(checked.objects, "object"),
            checked.snapshots.join(", ")
        );
        report(self.json, &checked, &text)?;
        refuse_damage(&checked.damaged, "the backup", "delete those files and run `backup` again")
    }
}

impl Restore {
    pub async fn run(self, location: &Location) -> Result<()> {
        let _no_server = down::claim(&location.folder()?)?;
        let source = self.from.place.open()?;
        let identities = Identities::read(&self.from.identity)?;
        let request = restore::Restore {
            former_store: self.erasures_from.as_ref().map(StoreLocation::open).transpose()?,
            reuse_objects: self.reuse_objects,
            despite_damage: self.despite_damage,
            archive: location.store()?,
        };
        let snapshot = self.from.snapshot.as_deref();
        let restore = async |options| request.run(options, source, identities, snapshot).await;
        let restored = location.with_database(restore).await?;
        report(self.from.json, &restored, &describe(&restored))
    }
}

fn describe(restored: &RestoreReport) -> String {
    let mut text = format!(
        "Restored the snapshot {} with {}, and applied {} and {} to access made since. ",
        restored.snapshot,
        pluralize(restored.objects, "object"),
        pluralize(restored.erasures, "erasure"),
        pluralize(restored.access_changes, "change"),
    );
    if !restored.damaged.is_empty() {
        text += &format!("It lacks {}. ", pluralize(restored.damaged.len() as u64, "object"));
    }
    text += "Start the server: it builds its index, and devices send what it lacks.";
    if !restored.closed.is_empty() {
        text += &format!(
            "\n\nNo whole record of the access taken away since the snapshot was found, so these \
             organizations stay closed until it is reviewed: {}. Begin with `rookery-server access \
             show SLUG`. If you still have the former object store, restore again with \
             `--erasures-from` instead.",
            restored.closed.join(", ")
        );
    }
    if let Some(key) = &restored.new_server_key {
        text += &format!(
            "\n\nThe server has a new key. A device that then refuses its certificate needs:\n  \
             rookery relocate URL --server-key {key}"
        );
    }
    text
}

fn report(as_json: bool, outcome: &impl Serialize, text: &str) -> Result<()> {
    if as_json {
        return print(&serde_json::to_string(outcome).map_err(Error::internal)?);
    }
    print(text)
}

fn refuse_damage(damaged: &DamagedFiles, store: &str, hint: &str) -> Result<()> {
    if damaged.is_empty() {
        return Ok(());
    }
    Err(Code::Io.because(rookery_backup::describe_damage(damaged, store), hint).into())
}
