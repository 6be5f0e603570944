//! `backup`, `verify` and `restore`.

use std::num::NonZeroUsize;

use clap::Args;
use rookery_protocol::Code;
use rookery_protocol::text::counted;
use serde::Serialize;

use super::print;
use super::storage::Location;
use crate::backup::{self, Damage, Shelf};
use crate::error::{Error, Result};
use crate::store::Place;

#[derive(Args)]
pub struct Backup {
    /// A folder, or s3://BUCKET/PREFIX
    place: Place,
    /// Afterwards keep only this many snapshots, and delete what only older ones held
    #[arg(long, value_name = "N")]
    keep: Option<NonZeroUsize>,
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Verify {
    /// A folder, or s3://BUCKET/PREFIX
    place: Place,
    /// The name that `backup` printed [default: the latest]
    #[arg(long, value_name = "NAME")]
    snapshot: Option<String>,
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Restore {
    #[command(flatten)]
    from: Verify,
    /// The former object store, whose erasures and redactions are applied too
    #[arg(long, value_name = "PLACE")]
    erasures_from: Option<Place>,
    /// Take over the former object store. What is newer than the snapshot is deleted from it.
    #[arg(long)]
    reuse_objects: bool,
    /// Go on without the objects that the backup has lost
    #[arg(long)]
    despite_damage: bool,
}

impl Backup {
    pub async fn run(self, location: &Location) -> Result<()> {
        let (archive, shelf) = (location.store()?, Shelf(self.place.create()?));
        let make = async |options| backup::make(options, &archive, &shelf, self.keep).await;
        let made = location.with_database(make).await?;
        let text = format!(
            "Made the snapshot {} in {}: {}, {} of them new.",
            made.snapshot,
            self.place,
            counted(made.objects, "object"),
            made.copied
        );
        report(self.json, &made, &text)?;
        refuse_damage(&made.damaged, "the object store", "copy them from an earlier backup")
    }
}

impl Verify {
    pub async fn run(self) -> Result<()> {
        let checked = backup::verify(&Shelf(self.place.open()?), self.snapshot.as_deref()).await?;
        let text = format!(
            "Read the snapshot {}: the database and {}. The backup has: {}.",
            checked.snapshot,
            counted(checked.objects, "object"),
            checked.snapshots.join(", ")
        );
        report(self.json, &checked, &text)?;
        refuse_damage(&checked.damaged, "the backup", "delete those files and run `backup` again")
    }
}

impl Restore {
    pub async fn run(self, location: &Location) -> Result<()> {
        let _no_server = super::down::claim(&location.folder()?)?;
        let request = backup::Restore {
            shelf: Shelf(self.from.place.open()?),
            snapshot: self.from.snapshot,
            former_store: self.erasures_from.as_ref().map(Place::open).transpose()?,
            reuse_objects: self.reuse_objects,
            despite_damage: self.despite_damage,
            archive: location.store()?,
        };
        let restored = location.with_database(async |options| request.run(options).await).await?;
        let text = format!(
            "Restored the snapshot {} with {}, and applied {} made since. {}Start the server: it \
             builds its index, and devices send what it lacks.",
            restored.snapshot,
            counted(restored.objects, "object"),
            counted(restored.erasures, "erasure"),
            match restored.damaged.len() {
                0 => String::new(),
                lost => format!("It lacks {}. ", counted(lost as u64, "object")),
            }
        );
        report(self.from.json, &restored, &text)
    }
}

fn report(as_json: bool, outcome: &impl Serialize, text: &str) -> Result<()> {
    if as_json {
        return print(&serde_json::to_string(outcome).map_err(Error::internal)?);
    }
    print(text)
}

fn refuse_damage(damaged: &Damage, holder: &str, hint: &str) -> Result<()> {
    if damaged.is_empty() {
        return Ok(());
    }
    Err(Code::Io.because(backup::describe(damaged, holder), hint).into())
}
