//! Sources as the entries of a tar archive, each named `DEVICE/AGENT/SESSION/PATH`.

use bytes::Bytes;
use rookery_common::error::{Error, Result};
use rookery_common::ids::{SessionId, SourceId, TrustGroupId, UserId};
use rookery_db::TenantTx;

use crate::Reader;

const BLOCK: usize = 512;
pub static END: Bytes = Bytes::from_static(&[0; 2 * BLOCK]);

/// Which of a person's sessions an archive holds.
#[derive(Clone, Copy)]
pub enum Included {
    /// All that are not erased. This is for the server's operator.
    All,
    /// Those that a caller in this trust group may see.
    VisibleTo(TrustGroupId),
}

/// The files of one person's sessions, in the order of their first upload.
pub async fn entries(tx: &mut TenantTx, owner: UserId, included: Included) -> Result<Vec<Entry>> {
    let viewer = if let Included::VisibleTo(group) = included { Some(group) } else { None };
    let entries = sqlx::query_as!(
        Entry,
        r#"select f.session_id, f.id, f.generation, f.length,
               concat_ws('/', d.name, s.agent, s.short_id, f.path) as "name!"
           from sessions s
           join sources f on f.session_id = s.id and f.path <> ''
           join devices d on d.id = f.device_id
           where s.org_id = current_org() and s.owner_id = $1
           and case when $2 then s.erased_at is null
                    else s.visibility = 'organization' or may_see($3, s.visibility, s.trust_group, s.teams) end
           order by f.id"#,
        owner.0,
        matches!(included, Included::All),
        viewer as _,
    );
    Ok(entries.fetch_all(tx.conn()).await?)
}

pub struct Entry {
    pub session_id: SessionId,
    id: SourceId,
    generation: i32,
    length: i64,
    name: String,
}

impl Entry {
    /// A device chose the path, so nothing in it may lead out of the folder that it is unpacked in.
    pub fn header(&self) -> Result<Bytes> {
        let parts = self.name.split(['/', '\\']);
        let safe: Vec<&str> = parts.filter(|part| !["", ".", ".."].contains(part)).collect();
        let mut header = tar::Header::new_gnu();
        let mut archive = tar::Builder::new(Vec::new());
        header.set_size(self.length.cast_unsigned());
        header.set_mode(0o600);
        archive
            .append_data(&mut header, safe.join("/"), std::io::empty())
            .map_err(Error::io("writing a tar header"))?;
        Ok(std::mem::take(archive.get_mut()).into())
    }

    pub fn body(&self) -> Reader {
        let range = 0..self.length.cast_unsigned();
        Reader { source: self.id, generation: self.generation, range }
    }

    pub fn padding(&self) -> Bytes {
        let length = self.length as usize;
        END.slice(..length.next_multiple_of(BLOCK) - length)
    }
}
