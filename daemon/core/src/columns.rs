//! Ids, paths and dates are stored as the values that they wrap.

use rusqlite::ToSql;
use rusqlite::types::{FromSql, FromSqlResult, ToSqlOutput, ValueRef};

use crate::time::Moment;
use crate::{OsText, ids};

macro_rules! columns {
    ($($wrapper:path),*) => {$(
        impl ToSql for $wrapper {
            fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                self.0.to_sql()
            }
        }

        impl FromSql for $wrapper {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                FromSql::column_result(value).map(Self)
            }
        }
    )*};
}

columns!(ids::TerminalId, ids::ThreadId, ids::Token, ids::QuestionId, ids::LeaseId, ids::TurnId);
columns!(OsText, Moment);
