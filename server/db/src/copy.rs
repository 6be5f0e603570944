//! Bulk loading with binary `COPY`.

use bytes::{BufMut, BytesMut};
use postgres_types::{IsNull, ToSql, Type};
use rookery_common::error::{Error, Result};

use crate::TenantTx;

/// The signature, then no flags and no header extension.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
/// As a value's length this means NULL, and as a row's column count it ends the data.
const NULL_OR_END: i8 = -1;

/// Rows for a temporary table: row-level security refuses `COPY` into the real one.
pub struct Rows<const N: usize> {
    columns: [Type; N],
    encoded: BytesMut,
}

impl<const N: usize> Rows<N> {
    pub fn new(columns: [Type; N]) -> Self {
        Self { columns, encoded: HEADER.into() }
    }

    pub fn push(&mut self, row: [&dyn ToSql; N]) -> Result<()> {
        self.encoded.put_i16(N as i16);
        for (value, column) in row.into_iter().zip(&self.columns) {
            let length_at = self.encoded.len();
            self.encoded.put_i32(NULL_OR_END.into());
            let written = value.to_sql_checked(column, &mut self.encoded);
            if let IsNull::No = written.map_err(Error::internal)? {
                let length = (self.encoded.len() - length_at - 4) as i32;
                self.encoded[length_at..length_at + 4].copy_from_slice(&length.to_be_bytes());
            }
        }
        Ok(())
    }

    /// `statement` is a `copy ... from stdin (format binary)`.
    pub async fn send(mut self, tx: &mut TenantTx, statement: &'static str) -> Result<()> {
        self.encoded.put_i16(NULL_OR_END.into());
        let mut copy = tx.conn().copy_in_raw(statement).await?;
        copy.send(self.encoded).await?;
        copy.finish().await?;
        Ok(())
    }
}
