//! Applying filters, and going through all terminals' records.

use std::sync::Arc;

use termd_core::filter::Filter;
use termd_core::ids::TerminalId;
use termd_core::pause::Scope;
use termd_core::terminal::Terminal;
use termd_core::time::Moment;
use termd_proto::Result;
use termd_proto::v1::Orphaned;

use super::{Ancestry, State};

/// How many records of ended terminals are in memory at once.
const BATCH: usize = 256;

impl State {
    pub fn last_output(&self, record: &Terminal) -> Option<Moment> {
        self.live(&record.id).map_or(record.remains().last_output, |live| live.handle().now().last_output)
    }

    pub fn matches(&self, filter: &Filter, record: &Terminal) -> bool {
        let is_orphaned = || self.live(&record.id).is_some_and(|live| live.orphaned() != Orphaned::Unspecified);
        filter.is_empty()
            || (!filter.orphaned || is_orphaned())
                && filter.matches(record, self.last_output(record), self.clock().now())
    }

    /// With a filter, the scope of just the terminals that match now, which may be none. It never has the caller's own,
    /// unless that was named; those come second.
    pub fn narrow(&self, scope: Scope, filter: &Filter, caller: &Ancestry) -> Result<(Scope, Vec<TerminalId>)> {
        if filter.is_empty() {
            return Ok((scope, Vec::new()));
        }
        let (mut ids, mut skipped) = self.targets(&scope, caller)?;
        for ids in [&mut ids, &mut skipped] {
            ids.retain(|id| self.record(id).is_ok_and(|record| self.matches(filter, &record)));
        }
        Ok((Scope::Terminals(ids.into_iter().collect()), skipped))
    }

    /// Live and ended terminals that are newer than this sequence number, in order of creation.
    pub fn records_after(&self, mut sequence: i64) -> impl Iterator<Item = Result<Arc<Terminal>>> {
        let batches = std::iter::from_fn(move || {
            let batch = self.store.terminals_after(sequence, BATCH);
            sequence = batch.as_ref().map_or(Some(i64::MAX), |batch| batch.last().map(|last| last.sequence))?;
            Some(batch)
        });
        batches.flat_map(|batch| match batch {
            Ok(records) => records.into_iter().map(|record| Ok(Arc::new(record))).collect(),
            Err(error) => vec![Err(error)],
        })
    }
}
