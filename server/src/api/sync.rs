//! Routes for a device's uploads.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::USER_AGENT;
use futures_util::TryStreamExt;
use rookery_accounts::{Device, devices};
use rookery_common::error::Result;
use rookery_common::metrics::Metrics;
use rookery_db::Db;
use rookery_limits::upload_memory::UploadMemory;
use rookery_operations::upload;
use rookery_operations::upload::status::SyncStatus;
use rookery_operations::upload::{Uploads, status};
use rookery_protocol::Code;
use rookery_protocol::limits::MAX_UPLOAD_BYTES;
use rookery_protocol::sync::{Backlog, Receipts, StoredSources};
use serde::Deserialize;
use tokio::time::{Instant, timeout_at};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::Params;
use crate::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new().routes(routes!(upload)).routes(routes!(sources)).routes(routes!(backlog))
}

const MAX_WAIT: Duration = Duration::from_secs(30);
/// An upload is ended once it has fallen `MAX_UPLOAD_LAG` behind this rate. Sending faster at
/// first earns it nothing.
const MIN_UPLOAD_BYTES_PER_SECOND: u32 = 4 * 1024;
const MAX_UPLOAD_LAG: Duration = Duration::from_secs(15);

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct BacklogQuery {
    /// How long to wait for the uploads to settle, up to 30,000.
    wait_ms: Option<u32>,
}

/// Append to sources. docs/sync.md describes the body.
#[utoipa::path(post, path = "/v1/sync/appends", tag = "sync",
    request_body(content = Vec<u8>, content_type = "application/octet-stream"),
    responses((status = 200, description = "What became of each append", body = Receipts)))]
async fn upload(
    State(uploads): State<Uploads>,
    State(upload_memory): State<Arc<UploadMemory>>,
    State(metrics): State<Arc<Metrics>>,
    device: Device,
    body: Body,
) -> Result<Json<Receipts>> {
    let too_large = || {
        Code::TooLarge.because(
            "the upload is too large",
            format!("send at most {MAX_UPLOAD_BYTES} bytes at once"),
        )
    };
    let announced = body.size_hint().exact().unwrap_or(MAX_UPLOAD_BYTES as u64);
    if announced > MAX_UPLOAD_BYTES as u64 {
        return Err(too_large().into());
    }
    let mut memory = upload_memory.start(device.org, announced);
    let mut pieces = body.into_data_stream();
    let mut bytes = Vec::new();
    let mut time_left = MAX_UPLOAD_LAG;
    loop {
        let deadline = Instant::now() + time_left;
        let piece = timeout_at(deadline, pieces.try_next()).await.map_err(|_| {
            let hint = "check the network connection, and run the sync again";
            Code::Unavailable.because("the upload arrived too slowly", hint)
        })?;
        let broke_off = |_| Code::BadRequest.because("the upload broke off", "run the sync again");
        let Some(piece) = piece.map_err(broke_off)? else { break };
        if bytes.len() + piece.len() > MAX_UPLOAD_BYTES {
            return Err(too_large().into());
        }
        let earned = Duration::from_secs(piece.len() as u64) / MIN_UPLOAD_BYTES_PER_SECOND;
        time_left = MAX_UPLOAD_LAG.min(deadline.saturating_duration_since(Instant::now()) + earned);
        memory.add(piece.len()).await?;
        bytes.extend_from_slice(&piece);
    }
    let size = bytes.len();
    let answer = upload::upload(&uploads, device, bytes.into()).await?;
    metrics.upload(size, &answer.receipts);
    Ok(Json(answer))
}

/// List what the server holds from the calling device.
#[utoipa::path(get, path = "/v1/sync/sources", tag = "sync",
    responses((status = 200, description = "Every source", body = StoredSources)))]
async fn sources(
    State(sync_status): State<SyncStatus>,
    State(db): State<Db>,
    device: Device,
    headers: HeaderMap,
) -> Result<Json<StoredSources>> {
    let user_agent = headers.get(USER_AGENT).and_then(|value| value.to_str().ok());
    devices::note_version(&db, device, user_agent.unwrap_or_default()).await?;
    status::sources(&sync_status, device).await.map(Json)
}

/// Say whether the calling device's uploads are searchable yet.
#[utoipa::path(get, path = "/v1/sync/backlog", tag = "sync", params(BacklogQuery),
    responses((status = 200, description = "What remains", body = Backlog)))]
async fn backlog(
    State(sync_status): State<SyncStatus>,
    device: Device,
    Params(timeout): Params<BacklogQuery>,
) -> Result<Json<Backlog>> {
    let timeout = Duration::from_millis(timeout.wait_ms.unwrap_or(0).into());
    status::backlog(&sync_status, device, timeout.min(MAX_WAIT)).await.map(Json)
}
