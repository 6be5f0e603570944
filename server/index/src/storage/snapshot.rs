//! What readers see: the segments of one commit.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use tantivy::Directory;
use tantivy::directory::META_LOCK;

use super::segment::Segment;
use crate::Progress;
use crate::error::{IndexError, Result};

#[derive(Default)]
pub struct Snapshot {
    pub progress: Option<Progress>,
    pub segments: Vec<Arc<Segment>>,
}

/// Shared by an index's handles and its writer.
pub struct SharedIndex {
    pub index: tantivy::Index,
    pub folder: PathBuf,
    current: RwLock<Arc<Snapshot>>,
    /// Keeps a slow reload from replacing the result of a later one.
    reloading: Mutex<()>,
}

impl SharedIndex {
    pub fn load((index, folder): (tantivy::Index, PathBuf)) -> Result<Arc<Self>> {
        let shared =
            Self { index, folder, current: RwLock::default(), reloading: Mutex::default() };
        shared.reload()?;
        Ok(Arc::new(shared))
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        Arc::clone(&self.current.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// Moves readers to the last commit, opening only the segments that changed.
    pub fn reload(&self) -> Result<Arc<Snapshot>> {
        let _reloading = self.reloading.lock().unwrap_or_else(PoisonError::into_inner);
        // Keeps a merge that ends now from deleting the files that are about to be opened.
        let _files =
            self.index.directory().acquire_lock(&META_LOCK).map_err(tantivy::TantivyError::from)?;
        let commit = self.index.load_metas()?;
        let progress = commit.payload.as_deref().map(serde_json::from_str).transpose();
        let progress = progress.map_err(IndexError::damaged)?;

        let previous = self.snapshot();
        let segments = commit.segments.into_iter().map(|meta| {
            match previous.segments.iter().find(|open| open.reader.segment_id() == meta.id()) {
                Some(same) if same.reader.delete_opstamp() == meta.delete_opstamp() => {
                    Ok(Arc::clone(same))
                }
                earlier => {
                    let table = earlier.map(|open| Arc::clone(&open.table));
                    Segment::open(&self.index.segment(meta), table).map(Arc::new)
                }
            }
        });
        let snapshot = Arc::new(Snapshot { progress, segments: segments.collect::<Result<_>>()? });
        *self.current.write().unwrap_or_else(PoisonError::into_inner) = Arc::clone(&snapshot);
        Ok(snapshot)
    }
}
