//! The audit trail, and what each entry touched.

use rusqlite::{Row, params};
use termd_core::audit::AuditRecord;
use termd_core::ids::{TerminalId, ThreadId};
use termd_core::{OsText, limits};
use termd_proto::Result;

use super::{Json, Store, first, record};

#[derive(Clone, Copy, Debug)]
pub struct AuditId(pub i64);

/// Something that an entry touched, and by which it can be found.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Subject(String);

impl Subject {
    pub fn terminal(id: &TerminalId) -> Self {
        Self(format!("terminal:{id}"))
    }

    pub fn thread(id: &ThreadId) -> Self {
        Self(format!("thread:{id}"))
    }

    pub fn workspace(path: &OsText) -> Self {
        Self(format!("workspace:{}", path.0.escape_ascii()))
    }

    pub fn request(id: &str) -> Self {
        Self(format!("request:{id}"))
    }
}

fn numbered(row: &Row<'_>) -> rusqlite::Result<(AuditId, AuditRecord)> {
    Ok((row.get(1)?, record(row)?))
}

impl Store {
    pub fn add_audit_record(&mut self, entry: &AuditRecord, subjects: &[Subject]) -> Result<AuditId> {
        self.write("INSERT INTO audit VALUES (NULL, ?, ?)", params![entry.result.is_none(), Json(entry)])?;
        let id = AuditId(self.db.last_insert_rowid());
        for Subject(subject) in subjects {
            self.write("INSERT OR IGNORE INTO audit_subjects VALUES (?, ?)", params![subject, id])?;
        }
        Ok(id)
    }

    pub fn set_result(&mut self, id: AuditId, result: &str) -> Result<()> {
        let sql = "UPDATE audit SET pending = 0, record = json_set(record, '$.result', ?) WHERE id = ?";
        self.write(sql, params![result, id]).map(drop)
    }

    pub fn unfinished_audit_records(&self) -> Result<Vec<(AuditId, AuditRecord)>> {
        self.all("SELECT record, id FROM audit WHERE pending = 1", [], numbered)
    }

    /// Entries in order; with `subjects`, those that touched one of them.
    pub fn audit_records_after(
        &self,
        after: i64,
        subjects: Option<&[Subject]>,
        most: usize,
    ) -> Result<Vec<(AuditId, AuditRecord)>> {
        let sql = "SELECT record, id FROM audit WHERE id > ?1 AND (?2 IS NULL OR id IN
                       (SELECT entry FROM audit_subjects WHERE subject IN (SELECT value FROM json_each(?2))))
                   ORDER BY id LIMIT ?3";
        self.all(sql, params![after, subjects.map(Json), most as i64], numbered)
    }

    pub fn last_audit_record(&self, Subject(subject): &Subject) -> Result<Option<AuditRecord>> {
        let sql = "SELECT record FROM audit WHERE id = (SELECT max(entry) FROM audit_subjects WHERE subject = ?)";
        self.one(sql, [subject], record)
    }

    /// Keeps the trail within its limit.
    pub fn trim_audit(&mut self) -> Result<()> {
        let last: Option<i64> = self.one("SELECT max(id) FROM audit", [], first)?.flatten();
        let cut = last.unwrap_or(0) - limits::AUDIT_ENTRIES as i64;
        if self.write("DELETE FROM audit WHERE id <= ?", params![cut])? > 0 {
            self.write("DELETE FROM audit_subjects WHERE entry <= ?", params![cut])?;
        }
        Ok(())
    }
}
