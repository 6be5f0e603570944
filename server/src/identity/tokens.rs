//! Credentials for CI jobs and sandboxes, which cannot enroll.

use rookery_protocol::Code;
use rookery_protocol::identity::{MintRequest, Minted};

use super::{Caller, enrollment};
use crate::db::Db;
use crate::error::Result;
use crate::paging;

const DEFAULT_SECONDS: u32 = 3600;
const LONGEST_SECONDS: u32 = 30 * 24 * 3600;

/// A new device of the caller's, whose credential expires and cannot mint another.
pub async fn mint(db: &Db, caller: &Caller, request: &MintRequest) -> Result<Minted> {
    if caller.is_minted() {
        return Err(Code::Forbidden
            .because("a minted token cannot mint", "mint on an enrolled device")
            .into());
    }
    let seconds = paging::within(
        "ttl_seconds",
        request.ttl_seconds.unwrap_or(DEFAULT_SECONDS),
        1..=LONGEST_SECONDS,
    )?;
    let expires_at =
        jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + i64::from(seconds))
            .unwrap_or_default();
    let mut tx = db.begin(caller.org).await?;
    let device =
        enrollment::issue_device(&mut tx, caller.user, &request.label, Some(expires_at)).await?;
    tx.commit().await?;
    Ok(Minted { device, expires_at })
}
